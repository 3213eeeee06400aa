#include "actors/gateway/stream_feed.hpp"

#include "actors/stream/messages.hpp"
#include "schemas/limits.hpp"

namespace troupe {

void stream_feed::add(pieces& to, const std::string& stream, std::string_view piece) {
  std::vector<std::string>& items = to[stream];
  if (items.empty() || items.back().size() >= 32 * kib)
    items.emplace_back();
  items.back() += piece;
}

stream_feed::ticket::ticket(stream_feed& feed, front& node, std::string pipeline)
    : feed_{&feed}, node_{node}, pipeline_{std::move(pipeline)} {
  const std::lock_guard lock{feed.mutex_};
  number_ = feed.lines_[pipeline_].tickets++;
}

void stream_feed::ticket::submit(pieces sent, completion then) {
  stream_feed* const feed = std::exchange(feed_, nullptr);
  if (feed == nullptr)
    return;
  {
    const std::lock_guard lock{feed->mutex_};
    feed->lines_[pipeline_].ready[number_] = {std::move(sent), std::move(then)};
  }
  feed->advance(node_, pipeline_);
}

void stream_feed::advance(front& node, const std::string& pipeline) {
  write_batch batch;
  std::vector<completion> waiting;
  std::unique_lock lock{mutex_};
  line& own = lines_[pipeline];
  for (; !own.is_writing && batch.size() < limits::request_bytes && own.ready.contains(own.served);
       own.ready.erase(own.served++)) {
    auto& [sent, then] = own.ready.at(own.served);
    for (const auto& [stream, items] : sent)
      for (const std::string& item : items)
        batch.add(stream_kind_id, stream, item);
    if (then)
      waiting.push_back(std::move(then));
  }
  if (batch.count() == 0)
    return;
  own.is_writing = true;
  lock.unlock();
  node.write(std::move(batch), [this, &node, pipeline,
                                waiting = std::move(waiting)](const result<std::vector<verdict>>& outcome) mutable {
    {
      const std::lock_guard relock{mutex_};
      lines_[pipeline].is_writing = false;
    }
    advance(node, pipeline);
    for (completion& each : waiting)
      each(outcome ? std::nullopt : std::optional{outcome.error()});
  });
}

} // namespace troupe
