#include "runtime/shard/commit.hpp"

#include "runtime/net/batch_scope.hpp"

#include <algorithm>

namespace troupe {

commit::commit(const write_batch& batch, absl::FunctionRef<run_head(shard_id)> head_for, front::written then)
    : verdicts_(batch.count()), unjudged_{batch.count()}, awaited_{true}, then_{std::move(then)},
      record_{batch, head_for, origins_} {}

void commit::judge(std::size_t item, verdict outcome) {
  if (awaited_.load(std::memory_order_relaxed))
    verdicts_[origins_[item]] = outcome;
}

bool commit::finish(std::size_t items) {
  if (unjudged_.fetch_sub(items) != items || !awaited_.exchange(false))
    return false;
  origins_ = std::vector<std::uint32_t>{};
  front::written then = std::exchange(then_, nullptr);
  if (std::find(verdicts_.begin(), verdicts_.end(), verdict::failed) == verdicts_.end())
    then(std::move(verdicts_));
  else
    then(error{error_code::outcome_unknown, std::string{stored_but_not_taken}});
  return true;
}

void commit::fail(error reason) {
  if (awaited_.exchange(false))
    batch_scope::defer([then = std::exchange(then_, nullptr), reason = std::move(reason)]() mutable { then(reason); });
}

} // namespace troupe
