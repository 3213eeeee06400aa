#include "actors/profile/deletion.hpp"

#include "actors/profile/items.hpp"
#include "actors/stream/kind.hpp"

namespace troupe {

void delete_profiles(front& node, const command_request& request, reply& done) {
  if (request["user"].content().size() > limits::users_per_delete)
    request["user"].list(limits::users_per_delete);
  std::vector<std::string> users = request["user"].ids();
  if (users.empty())
    request["user"].fail("is an empty list");
  for (const std::string& user : users)
    check_not_reserved(user);
  find_all_streams(node, [&node, users = std::move(users),
                          done = std::move(done)](const result<std::set<std::string>>& streams) mutable {
    if (!streams)
      return done(streams.error());
    const moment now = node.now().wall;
    const std::uint64_t salt = node.random();
    write_batch batch;
    for (const std::string& user : users)
      batch.add(profile_kind_id, user, pack(profile_item::erasure, now, salt));
    // An entity applies an item in one go.
    constexpr std::size_t users_an_item = 100;
    for (std::span rest{users}; !rest.empty(); rest = rest.subspan(std::min(rest.size(), users_an_item))) {
      const auto some = rest.first(std::min(rest.size(), users_an_item));
      const std::string piece = pack_list(stream_item::erase, now, salt, std::vector(some.begin(), some.end()));
      for (const std::string& stream : *streams)
        if (stream != alert_stream && stream != audit_stream)
          batch.add(stream_kind_id, stream, piece);
    }
    if (batch.size() > limits::expanded_bytes)
      return done(error{error_code::bad_request, "user: with this many streams, delete fewer at once"});
    done.mark_doubtful();
    node.write(std::move(batch), [count = users.size(), now,
                                  done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
      if (!outcome)
        return done(outcome.error());
      const auto known =
          static_cast<std::size_t>(std::ranges::count(std::span{*outcome}.first(count), verdict::applied));
      done(pack_map("deleted", known, "unknown", count - known, "time", now));
    });
  });
}

} // namespace troupe
