#pragma once

#include "actors/terminal/audit.hpp"
#include "actors/terminal/conversation.hpp"
#include "actors/terminal/ledger.hpp"
#include "actors/terminal/messages.hpp"
#include "actors/terminal/session.hpp"
#include "actors/terminal/terminal_record.hpp"

namespace troupe {

/// One terminal's actor: the only authority on its link, its lease and its quota.
class terminal final : public entity {
public:
  void restore(std::string_view state) override { record_.restore(state); }
  verdict apply(context& host, std::string_view item) override;
  void save(context& /*host*/, snapshot& out) override { record_.save(out.state); }

  /// Does whatever has become possible. Every other entry ends here.
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  void on_stored(context& host, const std::optional<error>& failure) override;
  void on_link(context& host, const link_event& event) override;

  bool resident() const override;
  bool is_engaged() const override { return conversation_.has_value(); }
  bool is_brief() const override { return true; }
  std::size_t memory() const override;
  std::string inspect(context& host) override;

private:
  /// What a session was opened for. When it changes, a failed session tries again at once.
  struct intent {
    bool operator==(const intent&) const = default;

    std::uint64_t revision;
    std::uint64_t host_revision;
    std::uint64_t logins_asked;
  };
  enum class storing : std::uint8_t { nothing, ledger, denial };

  void follow_catalog(context& host);
  void finish_exchange(context& host, const session::ending& ended);
  void end_stale_conversation(instant now);
  void steer_session(context& host);
  void send_chore(context& host);
  /// Returns when a waiting command will be given up on.
  instant send_for_holder(context& host);
  void store_what_is_due(context& host);
  void tell_pool(context& host, const headroom& room);

  bool is_in_service() const;
  bool is_wanted() const { return is_in_service() && leave_by_ == never; }
  bool is_denied() const;
  const char* why_unwanted() const;
  bool is_idle(instant now) const;
  std::int64_t left_for_holders(const headroom& room) const;
  capacity capacity_in(const headroom& room, const capacity& reported, instant now) const;
  /// Answers `done` if it cannot.
  bool can_send(context& host, const order& asked, std::string_view service, reply& done) const;
  void lend(context& host, value message, reply& done);
  void use_lease(context& host, value message, reply& done);

  terminal_record record_;
  ledger ledger_;
  session session_;
  audit audit_;
  std::optional<conversation> conversation_;

  std::shared_ptr<const terminal_definition> definition_; ///< Null while it is not in the catalog.
  std::shared_ptr<const host_definition> remote_;
  std::shared_ptr<const terminal_definition> last_definition_; ///< For what it still sends once removed.
  pool_settings sharing_;
  std::uint64_t catalog_version_ = 0;
  std::optional<intent> opened_for_;
  terminal_report reported_;
  std::uint64_t claims_ = 0;
  storing storing_ = storing::nothing;
  std::optional<error> store_failure_;
  instant store_retry_ = instant::min();
  bool denial_unstored_ = false;
  std::optional<std::int64_t> wanted_cost_; ///< Of a command that needs only credit, or has just left.
  bool started_ = false;
  bool is_paused_ = false; ///< The cluster is, since a restore.
  instant leave_by_ = never;
};

} // namespace troupe
