#include "runtime/rpc/access.hpp"

#include "runtime/rpc/user_token.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// Commands that list agents or streams leave out the others themselves.
void check_scope(const service_definition& caller, const field& request, const definitions& defs) {
  if (request["agent_id"] && !caller.may_use_agent(request["agent_id"].id()))
    caller.deny(fmt::format("does not have {} in its `agents`", in_quotes(request["agent_id"].id())));
  if (const auto named =
          request["terminal_no"] ? defs.terminals.find(request["terminal_no"].id()) : defs.terminals.end();
      named != defs.terminals.end() && !caller.may_use_agent(named->second->agent_id))
    caller.deny(fmt::format("does not have the owner of terminal {} in its `agents`", in_quotes(named->first)));
  if (request["stream"] && !caller.may_use_stream(request["stream"].id()))
    caller.deny(fmt::format("may not use the stream {}", in_quotes(request["stream"].id())));
}

} // namespace

const service_definition* credentials::identify(const definitions& defs) {
  if (std::exchange(judged_by_, defs.version) != defs.version) {
    const bool needs_none = origin_ == origin::node_itself || (origin_ == origin::trusted && defs.services.empty());
    service_ = needs_none ? service_definition::anonymous() : nullptr;
    expires_ = doomsday;
    for (const auto& each : defs.services)
      for (const std::string& token : each.second->tokens)
        if (same_secret(token_, token))
          service_ = each.second;
    if (auto pass = service_ ? std::nullopt : read_user_token(token_, defs)) {
      service_ = std::move(pass->service);
      expires_ = pass->expires;
    }
  }
  if (expires_ != doomsday && read_clocks().wall >= expires_)
    service_ = nullptr;
  return service_.get();
}

std::string credentials::why_unknown() const {
  if (token_.empty())
    return "call `auth` with a service's token first; on the command line, give --token or TROUPE_TOKEN";
  return expires_ != doomsday ? "that token has expired" : "no service has that token";
}

const service_definition& credentials::present(std::string token, const definitions& defs) {
  token_ = token.empty() || token.size() > limits::token_bytes ? "?" : std::move(token);
  judged_by_.reset();
  if (identify(defs) == nullptr)
    refuse(error_code::denied, "{}", why_unknown());
  return *service_;
}

const service_definition& credentials::authorize(const command_spec& command, value fields, const definitions& defs) {
  static const service_definition nobody;
  identify(defs);
  if (command.needs == permission::open)
    return service_ ? *service_ : nobody;
  if (!service_)
    refuse(error_code::denied, "{}", why_unknown());
  if (!service_->may_call(command))
    service_->deny(service_->only_user.empty() ? fmt::format("does not have {} in its `allow`", command.name)
                                               : "has issued this token only for reporting events");
  if (command.sees_all)
    service_->check_has_no_scope(command.name);
  if (command.sees_all && !service_->mask.empty())
    service_->deny(fmt::format("has a mask, which {} cannot be held to", command.name));
  if (service_->agents || command.name.starts_with("stream."))
    check_scope(*service_, field{fields}, defs);
  return *service_;
}

std::size_t credentials::most_request_bytes() const {
  if (!service_)
    return limits::stranger_request_bytes;
  return service_->only_user.empty() ? limits::request_bytes : limits::user_request_bytes;
}

} // namespace troupe
