#include "actors/gateway/attr_uses.hpp"

namespace troupe {
namespace {

/// The attrs that the definitions mention, each with what is expected of it.
class attr_uses {
public:
  void note(const event_field& subject, std::string_view use) {
    if (subject.which != event_field::part::attr)
      return;
    if (std::string_view& known = uses_[subject.attr_name]; known != "list" && (known.empty() || use != "any"))
      known = use;
  }

  void note(const filter& tested) {
    for (const condition& test : tested.conditions)
      note(test.subject, !test.operands.empty() && value{test.operands.front()}.is_number() ? "number" : "any");
  }

  void note(const std::vector<event_field>& parts, std::string_view use = "any") {
    for (const event_field& each : parts)
      note(each, use);
  }

  void operator()(const filter_step& step) { note(step.test); }
  void operator()(const rename_step& step) {
    for (const auto& [from, to] : step.moves)
      note(from, uses_.contains(to.attr_name) ? uses_.at(to.attr_name) : "any");
  }
  void operator()(const merge_step& step) { note(step.parts); }
  void operator()(const split_step& step) { note(step.subject, "list"); }
  void operator()(const map_step& step) { note(step.subject, "any"); }
  void operator()(const drop_step& step) { note(step.parts); }
  void operator()(const hash_step& step) { note(step.parts); }
  void operator()(const compute_step& step) { note(step.inputs, "number"); }
  void operator()(const lua_step& /*step*/) {}
  void operator()(const lookup_step& step) { note(step.by, "any"); }
  void operator()(const call_step& step) { note(step.by, "any"); }

  std::string packed() const {
    collector out;
    for (const auto& [name, use] : uses_)
      out.add().put_all(name, use);
    return out.as_map();
  }

private:
  std::map<std::string, std::string_view> uses_;
};

} // namespace

std::string attr_uses_of(const definitions& defs, const pipeline_definition& pipeline) {
  attr_uses uses;
  for (const auto& [name, declared] : defs.features.aggregates()) {
    if (declared->by)
      uses.note(declared->by->part, "any");
    if (declared->of)
      uses.note(*declared->of, declared->needs_numbers() ? "number" : "any");
    uses.note(declared->events);
  }
  for (const auto& rule : defs.rules)
    uses.note(rule.second->trigger);
  for (const sender_definition& sender : pipeline.senders)
    uses.note(sender.takes);
  // From the last, so that a renamed column takes on what is expected of its new name.
  std::for_each(pipeline.transform.rbegin(), pipeline.transform.rend(),
                [&](const transform_step& step) { std::visit(uses, step); });
  return uses.packed();
}

} // namespace troupe
