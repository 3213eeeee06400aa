#include "runtime/store/posting_runs.hpp"

#include "schemas/seal.hpp"

#include <algorithm>

namespace troupe::posting_runs {
namespace {

constexpr std::size_t run_name_bytes = 9;
/// With one more posting and its seal, it still fits one page of the store.
constexpr std::size_t page_bytes = 3780;
constexpr std::size_t pages_a_step = 64;

std::string prefix_of(std::size_t section) { return 'x' + sortable(section, 1); }

/// `visit` returns whether to go on.
template <class Visit>
bool read_page(std::string_view page, Visit visit) {
  if (has_encoded_rows(page))
    return decode_rows(page, [&](const row& next) {
      return visit(posting{static_cast<std::uint32_t>(next.key.rank), next.key.name});
    });
  // Before format 6, a page was keys, with a term before each that had another than the last.
  std::uint32_t term = 0;
  for (sequence in{page}; !in.done();) {
    if (const value next = in.take(); next.is_integer())
      term = static_cast<std::uint32_t>(next.natural());
    else if (!visit(posting{term, next.text()}))
      return false;
  }
  return true;
}

} // namespace

std::string name(std::size_t section, unsigned level, std::uint64_t number) {
  return prefix_of(section) + sortable(number, 6) + sortable(level, 1);
}

unsigned level_of(std::string_view run) { return static_cast<std::uint8_t>(run.back()); }

std::uint64_t number_of(std::string_view run) {
  return detail::big_endian<std::uint64_t>(run.data()) & ~std::uint64_t{0} >> 16U;
}

std::vector<std::string> list(const database::view& stored, std::size_t section) {
  std::vector<std::string> runs;
  for (std::size_t looks = 0; looks == runs.size(); ++looks)
    stored.scan(prefix_of(section), runs.empty() ? "" : name(section, 0, number_of(runs.back()) + 1),
                [&](std::string_view key, std::string_view /*sealed*/) {
                  runs.emplace_back(key.substr(0, run_name_bytes));
                  return false;
                });
  return runs;
}

void find(const database::view& stored, const std::string& run, std::uint32_t term,
          absl::FunctionRef<void(std::string_view key)> visit) {
  stored.scan(run, run + sortable(term, 4), [&](std::string_view key, std::string_view sealed) {
    return read_page(unseal(key, sealed), [&](posting next) {
      if (next.term == term)
        visit(next.key);
      return next.term <= term;
    });
  });
}

void writer::add(posting next) {
  if (next.term == last_term_ && next.key == keys_.at(turn_))
    return;
  // The encoder still looks at the last key, so the two take turns.
  const std::string& key = keys_.at(turn_ ^= 1U) = next.key;
  page_.add({{next.term, key}, {}});
  last_term_ = next.term;
  if (page_.size() >= page_bytes)
    end_page();
}

void writer::end_page() {
  if (page_.size() > 0)
    batch_.emplace(run_ + sortable(last_term_, 4) + keys_.at(turn_), page_.take());
}

snapshot_batch writer::take() {
  end_page();
  return std::exchange(batch_, {});
}

merge::merge(const std::vector<std::string>& sources, std::string into) : out_{std::move(into)} {
  sources_.reserve(sources.size());
  for (const std::string& run : sources)
    sources_.push_back({run});
}

void merge::load_next(const database::view& stored, source& from) {
  stored.scan(from.run, from.page_key + '\0', [&](std::string_view key, std::string_view sealed) {
    from.page_key = key;
    read_page(unseal(key, sealed), [&](posting next) {
      from.rest.emplace_back(next.term, next.key);
      return true;
    });
    std::ranges::reverse(from.rest);
    return false;
  });
}

snapshot_batch merge::step(const database::view& stored) {
  for (source& each : sources_)
    if (each.page_key.empty())
      load_next(stored, each);
  std::vector<std::string> used;
  while (out_.pages() < pages_a_step) {
    source* least = nullptr;
    for (source& each : sources_)
      if (!each.rest.empty() && (least == nullptr || each.rest.back() < least->rest.back()))
        least = &each;
    if (least == nullptr)
      break;
    out_.add({least->rest.back().first, least->rest.back().second});
    least->rest.pop_back();
    if (least->rest.empty()) {
      used.push_back(least->page_key);
      load_next(stored, *least);
    }
  }
  snapshot_batch batch = out_.take();
  for (std::string& key : used)
    batch.emplace(std::move(key), "");
  return batch;
}

} // namespace troupe::posting_runs
