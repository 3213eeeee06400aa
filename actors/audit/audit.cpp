#include "actors/audit/audit.hpp"

#include "actors/audit/audit_trail.hpp"
#include "actors/stream/stream_search.hpp"

#include <fnmatch.h>

namespace troupe {
namespace {

class audit_filter {
public:
  audit_filter(const field& request, const calendar& zone) : period{read_period(request, zone)} {
    for (const auto& [key, wanted] :
         {std::pair{"service", &service_}, {"command", &command_}, {"subject", &subject_}, {"outcome", &outcome_}})
      *wanted = request[key] ? request[key].id() : "";
    if (!outcome_.empty() && outcome_ != "ok" && !error_code_named(outcome_))
      request["outcome"].fail("expected ok, or an error code such as denied");
    if (std::ranges::none_of(command_names(), [&](std::string_view name) { return takes_command(name); }))
      request["command"].fail(unknown("command", command_, command_names()));
  }

  /// With a subject, the record's others are left out.
  std::optional<std::string> operator()(value record) const {
    const auto fits = [&](std::string_view key, const std::string& wanted) {
      return wanted.empty() || record[key].text() == wanted;
    };
    if (!fits("service", service_) || !fits("outcome", outcome_) || !takes_command(record["command"].text()) ||
        moment_of(record["until"]) <= period.after || moment_of(record["time"]) > period.through)
      return std::nullopt;
    if (subject_.empty())
      return std::string{record.packed()};
    for (const value each : record["subjects"].items())
      if (each.text() == subject_)
        return std::string{record.start(), record["subjects"].start()} + pack_list(subject_);
    return std::nullopt;
  }

  interval period;

private:
  bool takes_command(std::string_view name) const {
    return command_.empty() || fnmatch(command_.c_str(), std::string{name}.c_str(), 0) == 0;
  }

  std::string service_;
  std::string command_;
  std::string subject_;
  std::string outcome_;
};

void search_audit(front& node, const field& request, reply& done) {
  const audit_filter wanted{request, node.defs()->zone};
  // A record reaches the stream a little after its requests, and later in a failover.
  stream_search asked{std::string{audit_stream},
                      static_cast<std::size_t>(request["limit"] ? request["limit"].whole(1, 1000) : 100), wanted,
                      wanted.period.after, wanted.period.through + 1h};
  if (request["cursor"])
    asked.before = request["cursor"].whole(0, std::int64_t{1} << 60);
  const departure gone = done.caller();
  search_stream(node, std::move(asked),
                reply{[done = std::move(done)](const answer& found) mutable {
                        if (!found)
                          return done(found);
                        const value next = value{*found}.item(1);
                        done(pack_map("records", value{*found}.item(0), "cursor", whole_text(next)));
                      },
                      gone});
}

} // namespace

kind with_audit(kind streams) {
  const auto trail = std::make_shared<audit_trail>();
  streams.commands["audit.search"] = search_audit;
  streams.witness = [trail](front& node, const sighting& seen, reply& done) { trail->witness(node, seen, done); };
  streams.pulse = [trail](front& node, bool is_last) { trail->flush(node, is_last); };
  return streams;
}

} // namespace troupe
