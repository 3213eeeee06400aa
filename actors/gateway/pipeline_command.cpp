#include "actors/gateway/pipeline_command.hpp"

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
  void note(const feature& subject) {
    if (subject.of)
      note(*subject.of, subject.needs_numbers() ? "number" : "any");
    for (const condition& test : subject.events.conditions)
      note(test.subject, !test.operands.empty() && value{test.operands.front()}.is_number() ? "number" : "any");
  }
  std::string packed() const {
    collector out;
    for (const auto& [name, use] : uses_)
      out.add().put_all(name, use);
    return out.as_map();
  }

private:
  std::map<std::string, std::string_view> uses_;
};

/// Without the extension that keeps a YAML scalar's spelling, which other clients do not know.
void put_plain(packer& out, value written) {
  if (written.is_map()) {
    out.map(written.size());
    for (const auto [key, content] : written.members())
      put_plain(out.put(key.text()), content);
  } else if (written.is_list()) {
    out.list(written.size());
    for (const value item : written.items())
      put_plain(out, item);
  } else if (written.kind() == type::extension) {
    out.put(written.text());
  } else {
    out.put(written);
  }
}

} // namespace

void describe_pipeline(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  const pipeline_definition& pipeline = *named_in(defs->pipelines, "pipeline", request["name"].id());
  attr_uses uses;
  for (const auto& step : pipeline.transform)
    if (const auto* lookup = std::get_if<lookup_step>(&step))
      uses.note(lookup->by, "any");
    else
      uses.note({event_field::part::attr, std::get<split_step>(step).attr}, "list");
  for (const auto& declared : defs->features)
    uses.note(*declared.second);
  packer out;
  put_plain(out.map(3).put("parse"), value{pipeline.parse});
  done(out.put_all("timezone", defs->zone.name(), "attrs", raw{uses.packed()}).take());
}

} // namespace troupe
