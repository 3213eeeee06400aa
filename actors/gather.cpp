#include "actors/gather.hpp"

#include "schemas/limits.hpp"

#include <mutex>

namespace troupe {
namespace {

constexpr std::size_t wave_size = 256;

struct gathering {
  front& node;
  kind_id kind;
  std::vector<std::string> keys;
  std::string message;
  follow_up then;
  reply done;
  bool may_lack;

  std::mutex mutex = {};
  std::vector<std::string> answers = {};
  std::size_t answered = 0;
  std::size_t bytes = 0;
  std::optional<error> failure = {};
};

void ask_wave(const std::shared_ptr<gathering>& job);

void take_answer(const std::shared_ptr<gathering>& job, std::size_t index, answer outcome) {
  {
    const std::lock_guard lock{job->mutex};
    if (!outcome && job->may_lack && outcome.error().code == error_code::unavailable)
      job->answers[index].clear();
    else if (!outcome)
      job->failure = outcome.error();
    else if (job->bytes += outcome->size(); job->bytes > limits::expanded_bytes)
      job->failure = {error_code::bad_request,
                      fmt::format("the answer would pass {}; ask for less", format_bytes(limits::expanded_bytes))};
    else
      job->answers[index] = std::move(*outcome);
    if (++job->answered < job->answers.size())
      return;
  }
  ask_wave(job);
}

/// Requires that no question is open.
void ask_wave(const std::shared_ptr<gathering>& job) {
  if (job->failure)
    return job->done(*job->failure);
  const std::size_t first = job->answered;
  if (first == job->keys.size())
    return job->then(job->keys, job->answers, std::move(job->done));
  if (job->done.unheard())
    return;
  const std::size_t end = std::min(first + wave_size, job->keys.size());
  job->answers.resize(end);
  // The last answer may come, and take the reply away, before this loop has ended.
  const departure gone = job->done.caller();
  for (std::size_t index = first; index < end; ++index)
    job->node.ask({job->kind, job->keys[index]}, job->message,
                  reply{[job, index](answer outcome) { take_answer(job, index, std::move(outcome)); }, gone});
}

} // namespace

void gather_then(front& node, kind_id kind, std::vector<std::string> keys, std::string message, follow_up then,
                 reply done, bool may_lack) {
  ask_wave(std::make_shared<gathering>(node, kind, std::move(keys), std::move(message), std::move(then),
                                       std::move(done), may_lack));
}

void gather(front& node, kind_id kind, std::vector<std::string> keys, std::string message, combiner combine, reply done,
            bool may_lack) {
  auto then = [combine = std::move(combine)](const auto& asked, const auto& answers, reply whole) mutable {
    whole(combine(asked, answers));
  };
  gather_then(node, kind, std::move(keys), std::move(message), std::move(then), std::move(done), may_lack);
}

} // namespace troupe
