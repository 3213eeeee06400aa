#include "runtime/shard/term_index.hpp"

#include "runtime/net/priority.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/seal.hpp"

#include <algorithm>
#include <map>

namespace troupe {
namespace {

constexpr std::size_t runs_a_merge = 8;
constexpr std::size_t postings_a_rebuilt_run = 250'000;
constexpr std::size_t shards_a_section = shard_count / term_index::section_count;

/// It is there while the section is whole, and says since when it has been stale.
std::string marker_of(std::size_t section) { return 'y' + sortable(section, 1); }

bool has_entities(const database& snapshots) {
  bool is_found = false;
  for (const snapshot_area area : {snapshot_area::head, snapshot_area::parked})
    snapshots.scan(std::string{static_cast<char>(area)}, {},
                   [&](std::string_view, std::string_view) { return !(is_found = true); });
  return is_found;
}

} // namespace

void term_index::buffer::add(posting added) {
  entries.emplace_back(added.term, keys.size());
  keys.put(added.key);
}

void term_index::buffer::find(std::uint32_t term, absl::FunctionRef<void(std::string_view)> visit) const {
  for (const auto& [held, offset] : entries)
    if (held == term)
      visit(value{&keys.bytes()[offset]}.text());
}

snapshot_batch term_index::buffer::pack_as(std::string run) const {
  std::vector<posting> sorted;
  sorted.reserve(entries.size());
  for (const auto& [term, offset] : entries)
    sorted.push_back({term, value{&keys.bytes()[offset]}.text()});
  std::sort(sorted.begin(), sorted.end());
  posting_runs::writer out{std::move(run)};
  for (const posting each : sorted)
    out.add(each);
  return out.take();
}

term_index::term_index(sources given) : from_{std::move(given)} {
  const database::view stored{from_.snapshots};
  for (std::size_t index = 0; index < section_count; ++index) {
    for (const std::string& run : posting_runs::list(stored, index))
      next_run_ = std::max(next_run_, posting_runs::number_of(run) + 1);
    try {
      const auto marker = stored.get(marker_of(index));
      sections_[index].is_whole = marker.has_value();
      sections_[index].stale_since = marker ? optional_moment_of(value{*marker}) : std::nullopt;
    } catch (const damage&) {
      // It is made again.
    }
  }
}

void term_index::start() {
  // With nothing in the snapshots, the journal has all that it needs.
  if (!has_entities(from_.snapshots))
    for (std::size_t index = 0; index < section_count; ++index)
      if (!std::exchange(sections_[index].is_whole, true))
        submit({{marker_of(index), pack(std::nullopt)}});
  thread_ = std::thread{[this] { run(); }};
}

void term_index::stop() {
  std::unique_lock lock{mutex_};
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable())
    thread_.join();
}

void term_index::add(shard_id shard, posting added) {
  section& own = sections_[section_of(shard)];
  const std::lock_guard lock{own.mutex};
  own.filling.add(added);
}

void term_index::note_stale(shard_id shard) {
  section& own = sections_[section_of(shard)];
  const std::lock_guard lock{own.mutex};
  own.filling.makes_stale = true;
}

void term_index::distrust(std::size_t index, duration pause) {
  section& own = sections_[index];
  const std::lock_guard lock{own.mutex};
  own.is_whole = false;
  ++own.invalidations;
  own.rebuild_after = read_steady_clock() + pause;
}

std::string term_index::invalidate(shard_id shard) {
  // More is likely to follow.
  distrust(section_of(shard), 2s);
  return marker_of(section_of(shard));
}

void term_index::flush(std::function<void()> then) {
  const std::lock_guard lock{mutex_};
  on_flushed_ = std::move(then);
  changed_.notify_all();
}

bool term_index::find(std::size_t section_index, std::uint32_t term,
                      absl::FunctionRef<void(std::string_view key)> visit) {
  section& own = sections_[section_index];
  std::unique_lock lock{own.mutex};
  if (!own.is_whole)
    return false;
  own.filling.find(term, visit);
  const auto writing = own.writing;
  lock.unlock();
  if (writing)
    writing->find(term, visit);
  try {
    const database::view stored{from_.snapshots};
    for (const std::string& run : posting_runs::list(stored, section_index))
      posting_runs::find(stored, run, term, visit);
    return true;
  } catch (const damage&) {
    distrust(section_index, 0ms);
    return false;
  }
}

void term_index::submit(snapshot_batch batch) {
  if (batch.empty())
    return;
  std::unique_lock lock{mutex_};
  ++unwritten_;
  lock.unlock();
  from_.writer.submit(std::make_shared<const snapshot_batch>(std::move(batch)), [this] {
    const std::lock_guard relock{mutex_};
    --unwritten_;
    changed_.notify_all();
  });
}

bool term_index::await_writes() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [&] { return stopping_ || unwritten_ == 0; });
  return !stopping_;
}

bool term_index::write_buffers() {
  for (std::size_t index = 0; index < section_count; ++index) {
    section& own = sections_[index];
    std::unique_lock lock{own.mutex};
    const auto taken = own.writing = std::make_shared<const buffer>(std::exchange(own.filling, {}));
    const moment now = read_clocks().wall;
    if (taken->makes_stale && rebuilding_ && rebuilding_->section == index)
      rebuilding_->stale_since = rebuilding_->stale_since.value_or(now);
    // Under the lock, so that it cannot be written after `invalidate` has had it deleted.
    if (taken->makes_stale && !own.stale_since && own.is_whole)
      submit({{marker_of(index), pack(own.stale_since.emplace(now))}});
    lock.unlock();
    submit(taken->pack_as(posting_runs::name(index, 0, next_run_++)));
  }
  if (!await_writes())
    return false;
  for (section& own : sections_) {
    const std::lock_guard lock{own.mutex};
    own.writing.reset();
  }
  return true;
}

void term_index::begin_work(std::size_t index) {
  working_on_ = index;
  section& own = sections_[index];
  const clocks now = read_clocks();
  if (const std::lock_guard lock{own.mutex};
      now.steady >= own.rebuild_after &&
      (!own.is_whole ||
       own.stale_since.value_or(doomsday) + std::min(from_.purge_after, longest_life_.load()) <= now.wall)) {
    rebuilding_ = {index, own.invalidations, next_run_};
    return;
  }
  std::map<unsigned, std::vector<std::string>> levels;
  for (std::string& run : posting_runs::list(database::view{from_.snapshots}, index)) {
    const unsigned level = posting_runs::level_of(run);
    if (levels[level].push_back(std::move(run)); levels[level].size() == runs_a_merge) {
      merge_.emplace(levels[level], posting_runs::name(index, level + 1, next_run_++));
      return;
    }
  }
}

void term_index::rebuild_some() {
  rebuilding& job = *rebuilding_;
  from_.read_shard(shard_at(job.section * shards_a_section + job.shards_read++),
                   [&](posting each) { job.found.add(each); });
  if (job.shards_read == shards_a_section || job.found.entries.size() >= postings_a_rebuilt_run)
    submit(std::exchange(job.found, {}).pack_as(posting_runs::name(job.section, 1, next_run_++)));
  if (job.shards_read == shards_a_section)
    finish_rebuilding();
}

void term_index::finish_rebuilding() {
  const rebuilding job = *std::exchange(rebuilding_, std::nullopt);
  snapshot_batch batch{{marker_of(job.section), pack(job.stale_since)}};
  const database::view stored{from_.snapshots};
  for (const std::string& run : posting_runs::list(stored, job.section))
    if (posting_runs::number_of(run) < job.first_run)
      stored.scan(run, {}, [&](std::string_view key, std::string_view /*sealed*/) {
        batch.emplace(key, "");
        return true;
      });
  section& own = sections_[job.section];
  std::unique_lock lock{own.mutex};
  if (own.invalidations != job.invalidations)
    return;
  submit(std::move(batch));
  own.stale_since = job.stale_since;
  lock.unlock();
  const bool is_written = await_writes();
  lock.lock();
  own.is_whole = is_written && own.invalidations == job.invalidations;
}

void term_index::work_some() {
  try {
    for (std::size_t turn = 1; turn <= section_count && !merge_ && !rebuilding_; ++turn)
      begin_work((working_on_ + 1) % section_count);
    if (rebuilding_)
      return rebuild_some();
    snapshot_batch batch = merge_ ? merge_->step(database::view{from_.snapshots}) : snapshot_batch{};
    if (batch.empty())
      merge_.reset();
    submit(std::move(batch));
  } catch (const std::exception&) {
    // A page or an entity is damaged, or is still being copied.
    merge_.reset();
    rebuilding_.reset();
    distrust(working_on_, 10s);
  }
}

void term_index::run() {
  become_background_thread("index", 10);
  for (std::size_t idle_turns = 0; await_writes();) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, idle_turns > 1 ? 1s : merge_ ? 5ms : 0ms, [&] { return stopping_ || on_flushed_; });
    const std::function<void()> then = std::exchange(on_flushed_, nullptr);
    lock.unlock();
    if (!then)
      work_some();
    else if (write_buffers())
      then();
    idle_turns = merge_ || rebuilding_ || then ? 0 : idle_turns + 1;
  }
}

} // namespace troupe
