#pragma once

#include "actors/gateway/field_audit.hpp"
#include "actors/gateway/intake.hpp"
#include "actors/survey/masked_conflicts.hpp"

namespace troupe {

/// A batch's finished events, on their way to the profiles and the streams that their pipeline sends them to.
class consignment : public std::enable_shared_from_this<consignment> {
public:
  using completion = absl::AnyInvocable<void(result<intake_report>)>;

  /// Takes the batch's place among those for the same streams. Throws `not_found`.
  consignment(front& node, gateway_state& shared, const intake_options& given);

  /// Whether the node is now too busy for that action.
  bool sheds(std::string_view action) const { return is_bulk(action) && must_shed(); }
  std::size_t bytes() const { return batch_.size() + bytes_; }

  /// Throws a refusal.
  void add(std::size_t index, const event& finished);
  /// Stores all that was added, and then finishes with the report. Throws a refusal.
  void send();
  void finish(result<intake_report> outcome);

  const intake_options options;
  const std::shared_ptr<const definitions> defs;
  const pipeline_definition& pipeline;
  const moment now;
  intake_report report;
  completion then;

private:
  static constexpr std::uint32_t no_item = ~std::uint32_t{0};

  struct sent_event {
    std::uint32_t index;
    std::uint32_t volume_place;
  };

  /// An event for a stream. It goes only if its profile, where it has one, takes it.
  struct outgoing {
    std::uint32_t item;
    std::string stream;
    std::string piece;
  };

  bool is_bulk(std::string_view action) const {
    return !defs->core_actions.empty() && !std::ranges::binary_search(defs->core_actions, action);
  }
  bool must_shed() const { return options.stores() && options.can_retry && shared_.bulk.is_full(); }

  void check_may_report(const event& finished) const;
  void add_for_streams(const stored_event& made, std::string_view user, std::uint32_t item);
  void add_for_profile(std::size_t index, const stored_event& made, std::string_view user);
  void take_verdicts(const std::vector<verdict>& verdicts);
  void send_to_streams(const std::vector<verdict>& verdicts);
  void conclude();

  front& node_;
  gateway_state& shared_;
  bool has_rules_;
  field_audit audit_;
  masked_conflicts masked_;
  /// Its places in the line for core actions and in that for the bulk lane, until it knows which it needs.
  std::array<std::optional<stream_feed::ticket>, 2> tickets_;

  packer item_;
  packer arrival_;
  write_batch batch_;
  std::vector<sent_event> sent_; ///< For each of its items, if it stores them.
  volume_meter::tally volume_;
  bool has_bulk_ = false;
  std::vector<outgoing> outgoing_;
  std::size_t bytes_ = 0; ///< Held beside the batch.
};

} // namespace troupe
