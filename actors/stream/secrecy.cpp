#include "actors/stream/secrecy.hpp"

namespace troupe {
namespace {

/// `masks` has a mask and no other limit.
bool is_decided_by_masked(const rule_definition& rule, const service_definition& masks) {
  const auto is_related = [&](const related_event& other) {
    return masks.hides(other.takes) ||
           std::ranges::any_of(other.same, [&](const event_field& each) { return masks.hides(each); });
  };
  return masks.hides(rule.trigger) || std::ranges::any_of(rule.after, is_related) ||
         (rule.unless && is_related(*rule.unless)) ||
         std::ranges::any_of(rule.features.aggregates(), [&](const auto& each) { return masks.hides(*each.second); });
}

bool is_filled_by_masked(const definitions& defs, const std::string& stream, const service_definition& masks) {
  for (const auto& [name, rule] : defs.rules)
    if (rule->stream == stream && is_decided_by_masked(*rule, masks))
      return true;
  for (const auto& [name, pipeline] : defs.pipelines)
    for (const sender_definition& sender : pipeline->senders)
      if (masks.hides(sender.takes) && std::ranges::count(sender.streams(), stream) > 0)
        return true;
  return false;
}

} // namespace

std::optional<std::string> objection_to_reading(const definitions& defs, const std::string& stream,
                                                const service_definition& reader) {
  if (!reader.may_use_stream(stream))
    return fmt::format("may not use the stream {}", in_quotes(stream));
  if (reader.mask.empty())
    return std::nullopt;
  if (defs.streams.at(stream).holds_dead_letters)
    return "has a mask, and dead letters cannot be masked";
  service_definition masks;
  masks.mask = reader.mask;
  for (const std::string& name : defs.features.announced())
    if (std::get<stage_list>(defs.features.named(name).form).stream == stream && masks.hides(defs.features, name))
      return fmt::format("may not see the stages in {}, which are built on a masked attr", in_quotes(stream));
  if (!(reader.streams && std::ranges::count(*reader.streams, stream) > 0) && is_filled_by_masked(defs, stream, masks))
    return fmt::format("has a mask, and a masked attr decides what is in {}; to allow that, name it in `streams`",
                       in_quotes(stream));
  return std::nullopt;
}

} // namespace troupe
