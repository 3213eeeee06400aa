#include "actors/gateway/occurrences.hpp"

#include "schemas/error.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <span>

namespace troupe {
namespace {

constexpr std::size_t block_entries = 256;
constexpr unsigned filter_bits = 22; ///< Of the index of one of its words.

std::uint64_t mark_of(std::uint64_t hash) {
  std::uint64_t mark = 0;
  for (unsigned shift = 0; shift < 30; shift += 6)
    mark |= std::uint64_t{1} << (hash >> shift & 63U);
  return mark;
}

/// By the top bits, so that a sorted run goes through the filter in order.
std::size_t word_of(std::uint64_t hash) { return hash >> (64 - filter_bits); }

void check_file(bool succeeded) {
  if (!succeeded)
    refuse(error_code::unavailable, "cannot use a temporary file in {}: {}",
           std::filesystem::temp_directory_path().string(), std::generic_category().message(errno));
}

} // namespace

std::uint64_t occurrences::count(std::uint64_t hash) {
  if (recent_.size() >= most_in_memory_)
    spill();
  if (!filter_.empty())
    __builtin_prefetch(&filter_[word_of(hash)]);
  const auto [found, is_new] = recent_.try_emplace(hash, 0);
  if (is_new && !filter_.empty() && (~filter_[word_of(hash)] & mark_of(hash)) == 0)
    found->second = spilled_count(hash);
  return found->second++;
}

std::uint64_t occurrences::spilled_count(std::uint64_t hash) const {
  for (std::size_t left = runs_.size(); left > 0; --left) {
    const run* each = &runs_[left - 1];
    const auto after = std::upper_bound(each->block_starts.begin(), each->block_starts.end(), hash);
    if (after == each->block_starts.begin())
      continue;
    std::array<entry, block_entries> block;
    const ssize_t got = pread(fileno(each->file.get()), block.data(), sizeof block,
                              (after - each->block_starts.begin() - 1) * ssize_t{sizeof block});
    check_file(got > 0);
    for (const entry& held : std::span{block}.first(static_cast<std::size_t>(got) / sizeof(entry)))
      if (held.hash == hash)
        return held.count;
  }
  return 0;
}

occurrences::run occurrences::start_run() {
  std::string name = std::filesystem::temp_directory_path() / "troupe-XXXXXX";
  const int made = mkostemp(name.data(), O_CLOEXEC);
  check_file(made >= 0 && unlink(name.c_str()) == 0);
  return {{fdopen(made, "w+"), std::fclose}};
}

void occurrences::append(run& to, entry added) {
  if (to.size++ % block_entries == 0)
    to.block_starts.push_back(added.hash);
  check_file(fwrite_unlocked(&added, sizeof added, 1, to.file.get()) == 1);
}

occurrences::run occurrences::merge(const run& older, const run& newer) {
  const auto next_of = [](const run& from) {
    entry read{};
    const bool has_one = fread_unlocked(&read, sizeof read, 1, from.file.get()) == 1;
    check_file(has_one || std::ferror(from.file.get()) == 0);
    return has_one ? std::optional{read} : std::nullopt;
  };
  check_file(std::fseek(older.file.get(), 0, SEEK_SET) == 0 && std::fseek(newer.file.get(), 0, SEEK_SET) == 0);
  run merged = start_run();
  for (auto left = next_of(older), right = next_of(newer); left || right;) {
    const entry least = right && (!left || right->hash <= left->hash) ? *right : *left;
    append(merged, least);
    left = left && left->hash == least.hash ? next_of(older) : left;
    right = right && right->hash == least.hash ? next_of(newer) : right;
  }
  return merged;
}

void occurrences::spill() {
  std::vector<entry> sorted;
  sorted.reserve(recent_.size());
  for (const auto& [hash, times] : recent_)
    sorted.push_back({hash, times});
  recent_.erase(recent_.begin(), recent_.end());
  recent_.reserve(most_in_memory_);
  std::sort(sorted.begin(), sorted.end(), [](const entry& left, const entry& right) { return left.hash < right.hash; });
  filter_.resize(std::size_t{1} << filter_bits);
  run made = start_run();
  for (const entry& each : sorted) {
    filter_[word_of(each.hash)] |= mark_of(each.hash);
    append(made, each);
  }
  for (; !runs_.empty() && runs_.back().size < 2 * made.size; runs_.pop_back())
    made = merge(runs_.back(), made);
  check_file(std::fflush(made.file.get()) == 0);
  runs_.push_back(std::move(made));
}

} // namespace troupe
