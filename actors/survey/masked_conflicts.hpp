#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Keeps a writer from learning of its masked attrs by sending an event again. A conflict counts as a duplicate if the
/// event has a guess at one, or if it differs from the stored event only by lacking them.
class masked_conflicts {
public:
  /// The mask must outlive it.
  explicit masked_conflicts(const std::vector<std::string>& mask) : mask_{mask} {}

  /// Takes the event of each item of a write, in order.
  void add(std::string_view user, const stored_event& sent) {
    if (!mask_.empty())
      keep(user, sent);
  }
  /// Gives what is to receive that write's verdicts. It must outlive the call of `then`.
  front::written before(front& node, front::written then) const;

  /// For `kind::survey`. Null unless the question is one that this class asks.
  static std::unique_ptr<surveyor> make_surveyor(value question);

private:
  void keep(std::string_view user, const stored_event& sent);
  void review(front& node, std::vector<verdict> verdicts, front::written then) const;

  const std::vector<std::string>& mask_;
  packer sent_; ///< For each item: nil if it has a guess, or else a list of its user, time, id and body.
};

} // namespace troupe
