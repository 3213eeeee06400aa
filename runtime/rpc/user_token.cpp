#include "runtime/rpc/user_token.hpp"

#include "schemas/digest.hpp"
#include "schemas/framer.hpp"

#include <absl/strings/escaping.h>

namespace troupe {
namespace {

constexpr std::size_t most_actions = 16;

std::string signature_of(std::string_view claim, const std::string& service_token) {
  return in_hex(keyed_hash(pack("troupe user token", claim), service_token));
}

std::optional<user_pass> pass_for(const service_definition& issuer, value claim) {
  service_definition made;
  made.name = issuer.name;
  made.granted = {"event.put", "pipeline.put"};
  made.mask = issuer.mask;
  made.event_rate = issuer.event_rate;
  made.only_user = claim.item(0).text();
  made.only_pipeline = claim.item(2).text();
  for (const value action : claim.item(3).items())
    made.actions.emplace_back(action.text());
  std::ranges::sort(made.actions);
  if (made.actions.empty())
    made.actions = issuer.actions;
  if (!issuer.granted.contains("token.issue") || !issuer.granted.contains("event.put") ||
      !std::ranges::all_of(made.actions, [&](const std::string& action) { return issuer.may_use_action(action); }))
    return std::nullopt;
  return user_pass{std::make_shared<const service_definition>(std::move(made)),
                   std::min(moment_of(claim.item(1)), read_clocks().wall + 25h)};
}

} // namespace

void issue_user_token(front& node, const command_request& request, reply& done) {
  const service_definition& issuer = request.from;
  if (issuer.tokens.empty())
    refuse("there are no `services`, so nobody needs a token");
  const std::string user = request["user"].id();
  check_not_reserved(user);
  const std::string pipeline = request["pipeline"] ? request["pipeline"].id() : "";
  if (const auto defs = node.defs(); !pipeline.empty())
    named_in(defs->pipelines, "pipeline", pipeline);
  const std::vector<std::string> actions = request["actions"].ids();
  if (request["actions"] && (actions.empty() || actions.size() > most_actions))
    request["actions"].fail(fmt::format("must name from 1 to {} actions", most_actions));
  const moment expires = node.now().wall + (request["ttl"] ? request["ttl"].length(1ms, 24h) : 15min);
  const std::string claim = pack_list(user, expires, pipeline, actions);
  if (!pass_for(issuer, value{claim}))
    issuer.deny("cannot give what it lacks itself: event.put, or one of those actions");
  const std::string text = absl::WebSafeBase64Escape(claim);
  const std::string token = fmt::format("{}.{}", text, signature_of(text, issuer.tokens.front()));
  if (token.size() > limits::token_bytes)
    refuse("the names are too long for one token");
  done(pack_map("token", token, "expires_at", expires));
}

std::optional<user_pass> read_user_token(std::string_view token, const definitions& defs) {
  const std::size_t dot = token.find('.');
  if (dot == std::string_view::npos)
    return std::nullopt;
  const std::string text{token.substr(0, dot)};
  std::string claim;
  // A service can sign what it likes, so even a signed claim is checked.
  if (!absl::WebSafeBase64Unescape(text, &claim) || !is_whole_value(claim))
    return std::nullopt;
  for (const auto& [name, issuer] : defs.services)
    for (const std::string& key : issuer->tokens)
      if (same_secret(token.substr(dot + 1), signature_of(text, key)) && !value{claim}.item(0).text().empty())
        return pass_for(*issuer, value{claim});
  return std::nullopt;
}

} // namespace troupe
