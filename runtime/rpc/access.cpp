#include "runtime/rpc/access.hpp"

#include "schemas/limits.hpp"

namespace troupe {

void credentials::identify(const definitions& defs) {
  if (std::exchange(judged_by_, defs.version) == defs.version)
    return;
  service_ = defs.services.empty() || is_node_itself_ ? service_definition::anonymous() : nullptr;
  for (const auto& each : defs.services)
    if (same_secret(token_, each.second->token))
      service_ = each.second;
}

const service_definition& credentials::present(std::string token, const definitions& defs) {
  token_ = token.size() > limits::id_bytes ? "" : std::move(token);
  judged_by_.reset();
  identify(defs);
  if (!service_)
    refuse(error_code::denied, "no service has that token");
  return *service_;
}

const service_definition& credentials::authorize(const command_spec& command, const definitions& defs) {
  static const service_definition nobody;
  identify(defs);
  if (command.needs == permission::open)
    return service_ ? *service_ : nobody;
  if (!service_)
    refuse(error_code::denied, "{}",
           token_.empty()
               ? "call `auth` with a service's token first; on the command line, give --token or TROUPE_TOKEN"
               : "no service has this connection's token");
  if (!service_->may_call(command))
    refuse(error_code::denied, "service {} does not have {} in its `allow`", in_quotes(service_->name), command.name);
  return *service_;
}

} // namespace troupe
