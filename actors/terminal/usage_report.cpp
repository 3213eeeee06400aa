#include "actors/terminal/usage_report.hpp"

#include "actors/gather.hpp"
#include "actors/profile/usage_book.hpp"
#include "actors/terminal/allowance.hpp"
#include "actors/terminal/messages.hpp"
#include "schemas/csv.hpp"

#include <cmath>

namespace troupe {
namespace {

struct usage_row {
  usage_figures sums;
  std::int64_t month_limit = 0;
  std::int64_t month_left = 0;
};

/// One report. It asks the upkeep profile who has called, then the callers, and then for quota.
class usage_survey : public std::enable_shared_from_this<usage_survey> {
public:
  usage_survey(front& node, const field& request)
      : node_{node}, defs_{node.defs()}, now_{node.now().wall},
        agent_id_{request["agent_id"] ? request["agent_id"].id() : ""},
        service_{request["service"] ? request["service"].id() : ""} {
    constexpr std::array<std::string_view, 4> keys{"terminal", "agent", "service", "day"};
    constexpr std::array<std::string_view, 2> formats{"rows", "csv"};
    const calendar& zone = defs_->zone;
    by_ = request["by"] ? static_cast<usage_key>(request["by"].choice("grouping", keys)) : usage_key::terminal;
    is_csv_ = request["format"] && request["format"].choice("format", formats) == 1;
    last_ = zone.day_of(request["to"] ? request["to"].time(zone) : now_);
    first_ =
        zone.day_of(request["from"] ? request["from"].time(zone) : zone.start_of(zone.month_of(zone.start_of(last_))));
    if (first_ > last_)
      request["from"].fail("is after `to`");
  }

  void start(reply done) {
    const auto then = [self = shared_from_this()](const auto&, const std::vector<std::string>& answers, reply rest) {
      self->ask_callers(value{answers[0]}.item(0), std::move(rest));
    };
    gather_then(node_, profile_kind_id, {usage_address(upkeep_service).key},
                usage_book::question(last_ + 1, last_, by_, {}), then, std::move(done));
  }

private:
  using names = std::vector<std::string>;

  void ask_callers(value known, reply done) {
    std::set<std::string_view> services{upkeep_service, service_definition::anonymous()->name};
    for (const value name : known.items())
      services.insert(name.text());
    for (const auto& each : defs_->services)
      services.insert(each.first);
    if (!service_.empty() && !services.contains(service_))
      return done(
          error{error_code::not_found, unknown("service", service_, std::vector(services.begin(), services.end()))});
    names keys;
    for (const std::string_view name : services)
      if (service_.empty() || name == service_)
        keys.push_back(usage_address(name).key);
    const auto then = [self = shared_from_this()](const names& asked, const names& answers, reply rest) {
      for (std::size_t index = 0; index < asked.size(); ++index)
        self->take_sums(asked[index].substr(reserved_prefix.size()), value{answers[index]}.item(1));
      self->ask_for_quota(std::move(rest));
    };
    gather_then(node_, profile_kind_id, std::move(keys), usage_book::question(first_, last_, by_, agent_id_), then,
                std::move(done));
  }

  void take_sums(const std::string& service, value groups) {
    for (const auto [group, sums] : groups.members()) {
      const std::string first{group.item(0).text()};
      const names name = by_ == usage_key::terminal ? names{std::string{group.item(1).text()}, first}
                         : by_ == usage_key::agent  ? names{first}
                         : by_ == usage_key::day    ? names{defs_->zone.format(enum_of<day>(group.item(0)))}
                                                    : names{service};
      rows_[name].sums += usage_figures::read(sums);
    }
  }

  void ask_for_quota(reply done) {
    const bool is_by_service = by_ == usage_key::service;
    names keys;
    for (const auto& [name, service] : defs_->services)
      if (is_by_service && !service->limits.empty() && (service_.empty() || name == service_))
        keys.push_back(name);
    for (const auto& [name, terminal] : defs_->terminals)
      if (by_ <= usage_key::agent && (agent_id_.empty() || terminal->agent_id == agent_id_))
        keys.push_back(name);
    if (!agent_id_.empty() && rows_.empty() && !defs_->agents.contains(agent_id_))
      return done(error{error_code::not_found, unknown_in(defs_->agents, "agent", agent_id_)});
    const auto combine = [self = shared_from_this()](const names& asked, const names& answers) {
      for (std::size_t index = 0; index < asked.size(); ++index)
        self->take_quota(asked[index], value{answers[index]});
      return self->pack_report();
    };
    gather(node_, is_by_service ? allowance_kind_id : terminal_kind_id, std::move(keys),
           is_by_service ? allowance_question() : pack_list(terminal_verb::describe), combine, std::move(done));
  }

  void take_quota(const std::string& key, value described) {
    const std::string agent_id{described["agent_id"].text()};
    usage_row& row =
        rows_[by_ == usage_key::terminal ? names{key, agent_id} : names{by_ == usage_key::agent ? agent_id : key}];
    for (const value limit : (described.is_list() ? described : described["limits"]).items())
      if (limit["per"].text() == "month") {
        row.month_limit += limit["commands"].integer();
        row.month_left += limit["left"].integer();
      }
  }

  std::string pack_cells(const names& name, const usage_row& row) const {
    const usage_figures& sums = row.sums;
    const bool has_limit = row.month_limit > 0;
    const auto runs_out = has_limit ? forecast(row.month_limit, row.month_left, now_, defs_->zone) : std::nullopt;
    packer out;
    out.list(name.size() + 8);
    for (const std::string& part : name)
      out.put(part);
    out.put_all(sums.commands, sums.cost, sums.errors, sums.unknown, sums.denied);
    out.put(sums.commands > 0 ? std::optional{std::round(static_cast<double>(sums.microseconds) /
                                                         static_cast<double>(sums.commands)) /
                                              1000}
                              : std::nullopt);
    out.put(has_limit ? std::optional{row.month_left} : std::nullopt);
    return out.put(runs_out ? std::optional{defs_->zone.format(*runs_out)} : std::nullopt).take();
  }

  std::string pack_report() const {
    names columns = by_ == usage_key::terminal ? names{"terminal_no", "agent_id"}
                                               : names{by_ == usage_key::agent ? "agent_id"
                                                       : by_ == usage_key::day ? "day"
                                                                               : "service"};
    columns.insert(columns.end(),
                   {"commands", "cost", "errors", "unknown", "denied", "latency", "month_left", "runs_out"});
    std::string csv = csv_line(value{pack(columns).c_str()});
    collector rows;
    for (const auto& [name, row] : rows_) {
      const std::string cells = pack_cells(name, row);
      if (is_csv_) {
        csv += csv_line(value{cells});
        continue;
      }
      packer& out = rows.add().map(columns.size());
      auto column = columns.begin();
      for (const value cell : value{cells}.items())
        out.put_all(*column++, cell);
    }
    return is_csv_ ? pack_map("csv", csv)
                   : pack_map("from", defs_->zone.format(first_), "to", defs_->zone.format(last_), "rows",
                              raw{rows.as_list()});
  }

  front& node_;
  std::shared_ptr<const definitions> defs_;
  moment now_;
  std::string agent_id_;
  std::string service_;
  usage_key by_;
  bool is_csv_;
  day first_;
  day last_;
  std::map<names, usage_row> rows_;
};

} // namespace

std::optional<day> forecast(std::int64_t commands, std::int64_t left, moment now, const calendar& zone) {
  if (left >= commands)
    return std::nullopt;
  // The first hours of a month say little about its rate.
  const duration elapsed = std::max<duration>(now - zone.start_of(zone.month_of(now)), 24h);
  const auto lasts = elapsed * (static_cast<double>(left) / static_cast<double>(commands - left));
  if (lasts >= zone.start_of(zone.month_of(now) + 1) - now)
    return std::nullopt;
  return zone.day_of(now + std::chrono::floor<duration>(lasts));
}

void report_usage(front& node, const command_request& request, reply& done) {
  if (request.from.agents && !request["agent_id"])
    request.from.deny("has `agents`, so it must name one in agent_id");
  const auto survey = std::make_shared<usage_survey>(node, request);
  survey->start(std::move(done));
}

} // namespace troupe
