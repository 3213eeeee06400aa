#include "runtime/gateway/importer.hpp"

#include "schemas/hash.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

constexpr std::size_t batch_rows = 2000;
constexpr std::size_t batch_bytes = mib;
constexpr std::size_t most_open = 4;

} // namespace

pipeline_reading pipeline_reading::fetch(cluster_client& client, const std::string& name) {
  const std::string described = client.call("pipeline.get", pack_map("name", name));
  const field definition{value{described}};
  return {name, parse_definition::read(definition["parse"], read_zone(definition["timezone"])),
          std::string{definition["attrs"].content().packed()}, static_cast<bool>(definition["parse"])};
}

std::optional<std::string> importer::import(const std::string& file, byte_source& bytes, std::uint64_t known_rows) {
  file_ = printable(file);
  seen_ = occurrences{};
  std::optional<std::string> problem;
  std::unique_ptr<record_source> records;
  const auto next_record = [&]() -> std::optional<record> {
    try {
      if (!records)
        preamble_ = (records = open_records(bytes, pipeline_.parse, value{pipeline_.attrs}))->preamble();
      return records->next();
    } catch (const refusal& failure) {
      // A followed file flushes while it waits, and that may fail too.
      if (failure.reason().code != error_code::bad_request)
        throw;
      problem = failure.what();
      return std::nullopt;
    }
  };
  while (const auto row = next_record()) {
    ++score_.rows;
    filling_.rows.push_back({row->line, filling_.texts.append(row->text).size()});
    is_known_ = known_rows > 0;
    maker_.make(*row, *this);
    if (is_known_) {
      if (!filling_.rejected.empty() && !filling_.rows.back().occurrence)
        seen_.count(hash_of(preamble_ + row->text));
      filling_.clear();
      --known_rows;
    }
    if (filling_.rows.size() >= batch_rows || filling_.texts.size() >= 4 * batch_bytes)
      submit();
  }
  flush();
  return problem;
}

std::string importer::id_for(std::uint64_t content, std::size_t /*index*/) {
  const std::uint64_t earlier = seen_.count(content);
  auto& least = filling_.rows.back().occurrence;
  least = std::min(least.value_or(earlier), earlier);
  return event_maker::id_by_content(content, earlier);
}

void importer::take(std::string_view packed_event) {
  if (is_known_)
    return;
  filling_.events.add().put(raw{packed_event});
  filling_.origins.push_back(filling_.rows.size() - 1);
  if (filling_.events.size() < batch_bytes)
    return;
  // The record may have more events, which the next batch takes.
  const std::size_t start = filling_.rows.size() > 1 ? filling_.rows[filling_.rows.size() - 2].text_end : 0;
  const batch::row current{filling_.rows.back().line, filling_.texts.size() - start, filling_.rows.back().occurrence};
  std::string text = filling_.texts.substr(start);
  submit();
  filling_.rows.push_back(current);
  filling_.texts = std::move(text);
}

void importer::batch::clear() {
  events = {};
  rows.clear();
  texts.clear();
  origins.clear();
  rejected.clear();
}

void importer::submit() {
  while (open_.size() >= most_open)
    receive();
  if (filling_.events.count() + filling_.rejected.size() > 0)
    send(std::exchange(filling_, std::exchange(spare_, {})));
  filling_.clear();
  settings_.on_batch();
}

void importer::flush() {
  submit();
  while (!open_.empty() || open_letters_ > 0)
    receive();
}

void importer::send(batch full) {
  const std::uint64_t id =
      client_.send("event.put", pack_map("pipeline", pipeline_.name, "history", settings_.is_history, "events",
                                         raw{full.events.as_list()}));
  open_.emplace(id, std::move(full));
}

void importer::receive() {
  const cluster_client::response got = client_.receive();
  const answer& outcome = got.outcome;
  auto entry = open_.extract(got.id);
  open_letters_ -= entry ? 0U : 1U;
  if (outcome && entry) {
    count(entry.mapped(), value{*outcome});
    spare_ = std::move(entry.mapped());
  }
  if (outcome)
    return;
  const error& failure = outcome.error();
  if (!entry && failure.code == error_code::denied) {
    ++score_.warnings["rejected rows are not kept as dead letters, since " + failure.message];
    return;
  }
  if (!entry || failure.code != error_code::bad_request)
    refuse(error_code::unavailable, "{}", failure.message);
  for (const std::size_t row : entry.mapped().origins)
    entry.mapped().rejected.emplace_back(row, failure.message);
  count(entry.mapped(), value{});
}

void importer::count(batch& sent, value counts) {
  score_.accepted += counts["accepted"].natural();
  score_.duplicates += counts["duplicates"].natural();
  score_.filtered += counts["filtered"].natural();
  for (const value entry : counts["rejected"].items())
    sent.rejected.emplace_back(sent.origins.at(entry["index"].natural()), entry["message"].text());
  std::sort(sent.rejected.begin(), sent.rejected.end());
  for (const auto& [row, reason] : sent.rejected)
    settings_.on_rejection(fmt::format("{}:{}: {}", file_, sent.rows[row].line, reason));
  score_.rejected += sent.rejected.size();
  for (const value entry : counts["warnings"].items())
    score_.warnings[std::string{entry["message"].text()}] += entry["count"].natural();
  send_dead_letters(sent);
}

void importer::send_dead_letters(const batch& sent) {
  collector letters;
  for (auto at = sent.rejected.begin(); at != sent.rejected.end(); ++at) {
    const auto& [row, reason] = *at;
    const std::size_t start = row == 0 ? 0 : sent.rows[row - 1].text_end;
    const std::string data = preamble_ + sent.texts.substr(start, std::min(sent.rows[row].text_end - start, 8 * mib));
    if (at == sent.rejected.begin() || std::prev(at)->first != row)
      letters.add().put_map("data", blob{data}, "reason", reason, "source",
                            fmt::format("{}:{}", file_, sent.rows[row].line), "occurrence",
                            sent.rows[row].occurrence ? *sent.rows[row].occurrence : seen_.count(hash_of(data)));
    if (letters.count() == 0 || (letters.size() < batch_bytes && std::next(at) != sent.rejected.end()))
      continue;
    client_.send("pipeline.reject", pack_map("pipeline", pipeline_.name, "history", settings_.is_history, "letters",
                                             raw{std::exchange(letters, {}).as_list()}));
    ++open_letters_;
  }
}

} // namespace troupe
