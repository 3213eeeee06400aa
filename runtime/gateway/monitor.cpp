#include "runtime/gateway/monitor.hpp"

#include "actors/note/note.hpp"
#include "actors/stream/kind.hpp"
#include "runtime/gateway/await.hpp"
#include "runtime/observe/log.hpp"

namespace troupe {

std::string monitor::look(std::string_view method, std::string_view fields) {
  answer outcome = client_.ask(method, fields);
  return outcome ? std::move(*outcome) : pack(std::nullopt);
}

void monitor::tell(const std::vector<std::string>& news, moment now) {
  std::string pieces;
  for (const std::string& item : news)
    pieces += pack_append(now, {}, true, item, now);
  await<verdict>(stop_, [&](auto then) { write_to_stream(home_.as_front(), alert_stream, pieces, std::move(then)); });
  for (const std::string& packed : news) {
    const value item{packed};
    const std::string fields = pack_map("alert", item["alert"], "subject", item["subject"], "state", item["state"]);
    (item["state"].text() == "firing" ? log_warning : log_info)(
        fmt::format("alert {} is {} for {}: {}", item["alert"].text(), item["state"].text(),
                    in_quotes(item["subject"].text()), printable(item["message"].text())),
        fields);
  }
}

duration monitor::make_round() {
  front& cluster = home_.as_front();
  if (!book_) {
    const auto kept =
        await<note>(stop_, [&](auto then) { read_note(cluster, std::string{alert_stream}, std::move(then)); });
    book_.emplace(kept.content);
    version_ = kept.version;
  }
  const std::array answers{look("cluster.status"), look("terminal.list"), look("stream.list"),
                           look("event.volume", pack_map("hours", 2))};
  const checkup seen{value{answers[0]}, value{answers[1]}, value{answers[2]}, value{answers[3]}};
  const auto defs = cluster.defs();
  const moment now = cluster.now().wall;
  const std::string before = book_->stored();
  if (const std::vector<std::string> news = book_->review(seen, *defs, now); !news.empty())
    tell(news, now);
  if (const std::string after = book_->stored(); after != before)
    await<std::string>(
        stop_, [&](auto then) { replace_note(cluster, alert_stream, version_++, after, reply{std::move(then)}); });
  measurements figures = measure_checkup(seen, now);
  book_->measure(figures);
  home_.publish(std::move(figures));
  return defs->alerts.every;
}

} // namespace troupe
