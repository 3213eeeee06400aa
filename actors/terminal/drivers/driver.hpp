#pragma once

#include "schemas/host.hpp"
#include "schemas/terminal.hpp"

namespace troupe {

/// One whole thing that a host has said.
struct utterance {
  enum class type : std::uint8_t {
    reply,
    opened,  ///< The driver's own login has succeeded.
    refused, ///< It has not, and the text says why.
    alive,   ///< The answer to the driver's own keep-alive.
  };

  type what;
  std::string text = {};
};

/// The wire protocol of one link. It does no I/O, and leaves the meaning of replies to the host's
/// definition, which outlives it.
class driver {
public:
  virtual ~driver() = default;

  /// For a host that has a `handshake`, and for a keep-alive with no command.
  virtual std::string login(const terminal_definition& /*terminal*/, std::string_view /*local_address*/) { return {}; }
  virtual std::string keepalive() const { return {}; }
  /// Requires a command that has no flaw.
  virtual std::string encode(std::string_view command) const = 0;

  /// Takes bytes from the front of `unread`, until they make an utterance. What the protocol must
  /// answer goes into `out`. Throws a refusal if the link cannot go on.
  virtual std::optional<utterance> take(std::string_view& unread, std::string& out) = 0;
  /// Whether a reply may have begun and not ended.
  virtual bool is_in_reply() const = 0;
  virtual bool is_surely_in_reply() const { return is_in_reply(); }
  /// The text of that reply so far, where it can be read.
  virtual std::string partial_reply() const { return {}; }
  virtual void drop_partial_reply() {}
};

struct driver_kind {
  std::unique_ptr<driver> (*make)(const host_definition& host);
  /// Why `command` cannot be sent as one command, if it cannot.
  std::optional<std::string> (*flaw_in)(const host_definition& host, std::string_view command);
  /// Whether a screen has another page, unless the host's definition says how to tell.
  bool (*continues)(std::string_view page) = nullptr;
  /// Adds a page to those before it. Returns false if it is the start of something else.
  bool (*join)(std::string& whole, std::string_view page) = nullptr;
};

extern const driver_kind line_driver;
extern const driver_kind eterm_driver;

inline const driver_kind& driver_of(const host_definition& host) {
  return host.driver == "eterm" ? eterm_driver : line_driver;
}

} // namespace troupe
