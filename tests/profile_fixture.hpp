#pragma once

#include "actors/profile/kind.hpp"
#include "actors/profile/profile.hpp"
#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"

namespace troupe::testing {

/// One user's profile, with no node round it.
struct lone_profile {
  explicit lone_profile(std::string_view yaml) : host{profile_kind().make, "u", yaml} {}

  verdict add_packed(const std::string& packed) {
    event sent;
    sent.read(value{packed}, host.defs().zone);
    packer item;
    sent.pack_body(item.put_all(profile_item::arrival, host.time.wall, raw{pack_list()},
                                sent.time.value_or(host.time.wall), sent.id));
    return host.commit(item.bytes());
  }
  verdict add(std::string_view id, moment time, std::string_view attrs = "{}") {
    return add_packed(pack_map("id", id, "user", "u", "action", "view", "time", time, "attrs", raw{from_yaml(attrs)}));
  }
  answer ask(profile_verb verb, const std::string& fields) {
    return host.ask(pack_list(verb, raw{fields}))->value_or(error{error_code::busy, ""});
  }
  /// The features as JSON.
  std::string features(std::optional<moment> at = {}) {
    const answer outcome = ask(profile_verb::get, pack_map("at", at));
    return to_json(value{*outcome}["features"]);
  }

  fake_host host;
};

} // namespace troupe::testing
