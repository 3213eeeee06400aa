#include "actors/gather.hpp"
#include "actors/profile/feature_reader.hpp"
#include "actors/profile/reads.hpp"
#include "actors/survey/surveys.hpp"
#include "actors/survey/user_survey.hpp"
#include "schemas/json.hpp"

#include <deque>

namespace troupe {
namespace {

/// Up to here, asking each user's actor is quicker than a survey.
constexpr std::size_t few_users = 16;
constexpr std::size_t users_a_post = 500;

/// Each user's value, and whether it is complete.
using user_values = absl::flat_hash_map<std::string_view, value>;

std::string pack_values(std::span<const std::string> users, const user_values& found,
                        const hosted_query* plug_in = nullptr) {
  packer values;
  values.map(users.size());
  std::vector<std::string_view> partial;
  for (const std::string& user : users) {
    const value outcome = found.at(user);
    values.put_all(user, outcome.item(0));
    if (!outcome.item(1).boolean())
      partial.emplace_back(user);
  }
  collector members;
  members.add().put_all("values", raw{values.bytes()});
  if (!partial.empty())
    members.add().put_all("partial", partial);
  if (plug_in != nullptr)
    members.add().put_all("version", plug_in->version);
  return members.as_map();
}

const hosted_query* plug_in_for(const survey_terms& asked) {
  const field& request = asked.request;
  if (!request["query"]) {
    for (const std::string_view key : {"args", "version"})
      if (request[key])
        request[key].fail("is only for a `query`");
    return nullptr;
  }
  for (const std::string_view key : feature::keys)
    if (request[key] || request["feature"])
      request[request[key] ? key : "feature"].fail("cannot go with `query`; its plug-in can be given `args`");
  const hosted_query& found = *named_in(asked.defs.queries, "query", request["query"].id());
  if (request["version"] && request["version"].id() != found.version)
    refuse(error_code::not_found, "query {} is at version {}", in_quotes(request["query"].id()),
           in_quotes(found.version));
  if (found.events)
    asked.reader.check_may_see(found.events->events);
  return &found;
}

/// A feature's value for each user, or a plug-in's. For a service, the surveyors give its input instead.
class values_survey final : public user_survey {
public:
  explicit values_survey(const survey_terms& asked)
      : user_survey{asked}, at_{asked.at()}, plug_in_{plug_in_for(asked)} {
    takes_reserved_ = true;
    if (plug_in_ == nullptr)
      feature_.emplace(asked.request, asked.defs).check_visible_to(asked.reader);
  }

  std::string own_part() override { return pack_list(revision(), raw{own_.as_map()}); }

  void merge(value part) override {
    if (part.item(0).natural() != revision())
      refuse(error_code::unavailable, "the query was replaced while it ran");
    found_.reserve(found_.size() + part.item(1).size());
    for (const auto [user, outcome] : part.item(1).members())
      found_.emplace(user.text(), outcome);
    check_size(bytes_ += part.packed().size());
  }

  void conclude(front& node, std::span<const std::string> users, reply done) override {
    if (plug_in_ != nullptr && std::holds_alternative<http_target>(plug_in_->logic))
      return post_rest(node, users, 0, std::move(done));
    done(pack_values(users, found_, plug_in_));
  }

private:
  static void check_size(std::size_t bytes) {
    if (bytes > limits::expanded_bytes)
      refuse("the answer would pass {}; ask for less", format_bytes(limits::expanded_bytes));
  }

  std::uint64_t revision() const { return plug_in_ != nullptr ? hash_of(plug_in_->written) : 0; }

  bool take(context& host, profile& user) override {
    packer& out = own_.add().put(host.key());
    feature_ ? feature_->put(host, user.past(), at_, out) : put_hosted(host, user.past(), out);
    check_size(own_.size());
    return true;
  }

  void put_hosted(context& host, history& past, packer& out) const {
    const auto* lua = std::get_if<script>(&plug_in_->logic);
    packer input;
    input.map(lua != nullptr ? 5 : 3).put_all("id", host.key(), "features");
    bool is_complete = feature_reader{host, past, asked_.defs.features, {at_, asked_.now}}
                           .put_map(plug_in_->features, asked_.reader, input)
                           .empty();
    collector events;
    if (const auto& wanted = plug_in_->events) {
      const interval span = wanted->span_at(at_);
      past.scan(host, span, event_log::order::falling, asked_.now, [&](const stored_event& held) {
        if (wanted->events.matches(held))
          held.put(events.add(), host.key(), asked_.reader.mask);
        check_size(events.size());
        return events.count() < plug_in_->limit;
      });
      is_complete =
          is_complete && (events.count() == plug_in_->limit || past.is_whole(host, *wanted, span, asked_.now));
    }
    input.put_all("events", raw{events.as_list()});
    if (lua == nullptr) {
      out.put_list(raw{input.bytes()}, is_complete);
      return;
    }
    try {
      const std::string given = lua->call(value{input.put_all("at", at_, "args", args()).bytes()}, false);
      out.put_list(value{given}.item(0), is_complete);
    } catch (const refusal& problem) {
      refuse(problem.reason().code, "{} failed on user {}: {}", name(), in_quotes(host.key()), problem.what());
    }
  }

  value args() const {
    static const std::string none = pack_map();
    return asked_.request["args"] ? asked_.request["args"].content() : value{none};
  }
  std::string name() const { return "query " + in_quotes(asked_.request["query"].id()); }

  void post_rest(front& node, std::span<const std::string> users, std::size_t first, reply done) {
    if (first == users.size() || done.unheard())
      return done(pack_values(users.first(first), found_, plug_in_));
    http_target service = std::get<http_target>(plug_in_->logic);
    service.timeout = std::min(service.timeout, asked_.now + asked_.timeout() - node.now().wall);
    if (service.timeout <= 0ms)
      return done(error{error_code::busy, name() + " did not finish within its `timeout`"});
    collector inputs;
    while (first + inputs.count() < users.size() && inputs.count() < users_a_post && inputs.size() < 4 * mib) {
      const value input = found_.at(users[first + inputs.count()]).item(0);
      inputs.add().put(input);
    }
    const std::string body = pack_map("query", asked_.request["query"].id(), "version", plug_in_->version, "at", at_,
                                      "args", args(), "users", raw{inputs.as_list()});
    node.post(service, to_json(value{body}),
              reply{[this, &node, users, first, count = inputs.count(),
                     done = std::move(done)](const answer& response) mutable {
                try {
                  take_response(users.subspan(first, count), response);
                } catch (const refusal& problem) {
                  return done(error{error_code::unavailable, fmt::format("{} failed: {}", name(), problem.what())});
                }
                post_rest(node, users, first + count, std::move(done));
              }});
  }

  void take_response(std::span<const std::string> users, const answer& response) {
    if (!response)
      throw refusal{response.error()};
    const std::string body = from_json(*response);
    check_size(bytes_ += body.size());
    if (!value{body}["values"].is_map())
      refuse(R"(expected {{"values": {{USER: VALUE}}}} from its service)");
    user_values given;
    for (const auto [user, content] : value{body}["values"].members())
      given.emplace(user.text(), content);
    for (const std::string& user : users) {
      value& outcome = found_.at(user);
      outcome = value{responses_.emplace_back(pack_list(given[user], outcome.item(1)))};
    }
  }

  moment at_;
  const hosted_query* plug_in_;
  std::optional<asked_feature> feature_;
  collector own_;
  user_values found_;
  std::size_t bytes_ = 0;
  std::deque<std::string> responses_;
};

void ask_each_actor(front& node, const command_request& request, std::vector<std::string> users, reply& done) {
  check_query_size(request);
  const auto defs = node.defs();
  asked_feature{request, *defs}.check_visible_to(request.from);
  collector question = fields_but(request, {"users", "at"});
  // Every user is asked about the same moment.
  question.add().put_all("at", request["at"] ? request["at"].time(defs->zone) : node.now().wall);
  const auto combine = [](const std::vector<std::string>& asked, const std::vector<std::string>& answers) {
    user_values found;
    for (std::size_t index = 0; index < asked.size(); ++index)
      found.emplace(asked[index], answers[index]);
    return pack_values(asked, found);
  };
  gather(node, profile_kind_id, std::move(users), pack_list(profile_verb::query, raw{question.as_map()}), combine,
         std::move(done));
}

} // namespace

std::unique_ptr<user_survey> make_values_survey(const survey_terms& asked) {
  return std::make_unique<values_survey>(asked);
}

void query_profiles(front& node, const command_request& request, reply& done) {
  const std::vector<field> given = request["users"].items();
  std::vector<std::string> users;
  users.reserve(given.size());
  absl::flat_hash_set<std::string_view> seen{given.size()};
  for (const field& user : given) {
    request.from.check_may_read(users.emplace_back(user.id()));
    if (!seen.insert(users.back()).second)
      users.pop_back();
  }
  if (users.size() <= few_users && !request["query"] && !request["args"] && !request["version"])
    return ask_each_actor(node, request, std::move(users), done);
  run_user_survey(node, profile_survey::values, request, done, std::move(users));
}

} // namespace troupe
