#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// Who calls on one connection. A token is judged again whenever the definitions change, so taking
/// it out of them ends its use at once.
class credentials {
public:
  enum class origin : std::uint8_t {
    node_itself, ///< Its own readers and senders need no token.
    trusted,     ///< It needs none while there are no services.
    exposed,
  };

  explicit credentials(origin from, std::string address = {}) : client{std::move(address)}, origin_{from} {}

  /// Throws `denied` unless the token is good, or none is needed.
  const service_definition& present(std::string token, const definitions& defs);
  /// Null for a stranger.
  const service_definition* identify(const definitions& defs);
  /// Throws `denied` unless the caller may send the command, and about the agent or stream that it names.
  const service_definition& authorize(const command_spec& command, value fields, const definitions& defs);

  bool is_node_itself() const { return origin_ == origin::node_itself; }
  bool is_same_service(const credentials& other) const {
    return service_ && other.service_ && service_->name == other.service_->name;
  }
  /// These two are as of the last of the calls above.
  std::size_t most_request_bytes() const;
  /// `dawn` for a stranger.
  moment known_until() const { return service_ ? expires_ : dawn; }

  std::string client; ///< Its IP address.

private:
  std::string why_unknown() const;

  origin origin_;
  std::string token_;
  std::shared_ptr<const service_definition> service_;
  moment expires_ = doomsday;
  std::optional<std::uint64_t> judged_by_; ///< The version of the definitions.
};

} // namespace troupe
