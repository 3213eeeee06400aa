#include "actors/profile/kind.hpp"

#include "actors/gather.hpp"
#include "actors/profile/profile.hpp"
#include "schemas/limits.hpp"

#include <absl/container/flat_hash_set.h>

namespace troupe {
namespace {

void check_size(const field& given) {
  if (given.content().packed().size() > limits::query_bytes)
    given.fail(fmt::format("is larger than {}", format_bytes(limits::query_bytes)));
}

command_handler ask_user(profile_verb verb) {
  return [verb](front& node, const command_request& request, reply& done) {
    check_size(request["where"]);
    std::string user = request["user"].id();
    request.from.check_may_read(user);
    node.ask({profile_kind_id, std::move(user)}, pack_list(verb, request.content(), request.from.name),
             std::move(done));
  };
}

std::string combine_values(const std::vector<std::string>& users, const std::vector<std::string>& answers) {
  collector values;
  std::vector<std::string> partial;
  for (std::size_t index = 0; index < users.size(); ++index) {
    const value outcome{answers[index]};
    values.add().put_all(users[index], outcome.item(0));
    if (!outcome.item(1).boolean())
      partial.push_back(users[index]);
  }
  return partial.empty() ? pack_map("values", raw{values.as_map()})
                         : pack_map("values", raw{values.as_map()}, "partial", partial);
}

void query(front& node, const command_request& request, reply& done) {
  const calendar zone = node.defs()->zone;
  collector question;
  for (const std::string_view key : {"fn", "of", "action", "where", "window", "days"}) {
    check_size(request[key]);
    question.add().put_all(key, request[key].content());
  }
  if (request.from.hides(feature::read(request, zone)))
    refuse(error_code::denied, "the query names an attr that is masked for service {}", in_quotes(request.from.name));
  // Every user is asked about the same moment.
  question.add().put_all("at", request["at"] ? request["at"].time(zone) : node.now().wall);

  std::vector<std::string> users;
  absl::flat_hash_set<std::string> seen;
  for (const field& user : request["users"].items())
    if (std::string key = user.id(); seen.insert(key).second)
      users.push_back(std::move(key));
  for (const std::string& user : users)
    request.from.check_may_read(user);
  gather(node, profile_kind_id, std::move(users), pack_list(profile_verb::query, raw{question.as_map()}),
         combine_values, std::move(done));
}

} // namespace

kind profile_kind() {
  return {.id = profile_kind_id,
          .name = "profile",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<profile>()}; },
          .commands = {{"profile.get", ask_user(profile_verb::get)},
                       {"profile.events", ask_user(profile_verb::events)},
                       {"profile.query", query}},
          .overdue = profile::overdue,
          .sweep_period =
              [](const definitions& defs) {
                return defs.keep ? std::optional{std::min<duration>(*defs.keep / 2, 1h)} : std::nullopt;
              },
          .alarm = profile::alarm,
          .may_set_alarm = profile::may_set_alarm};
}

} // namespace troupe
