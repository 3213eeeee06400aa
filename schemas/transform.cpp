#include "schemas/transform.hpp"

namespace troupe {
namespace {

class step_reader {
public:
  step_reader(const field& given, const parse_definition* parse, const calendar& zone)
      : given_{given}, parse_{parse}, zone_{zone} {}

  transform_step read() const {
    using reader = transform_step (step_reader::*)() const;
    constexpr std::array<std::string_view, 12> names{"filter", "exclude", "rename",  "merge", "split",  "map",
                                                     "drop",   "hash",    "compute", "lua",   "lookup", "call"};
    constexpr std::array<reader, 12> readers{&step_reader::filtering, &step_reader::filtering, &step_reader::rename,
                                             &step_reader::merge,     &step_reader::split,     &step_reader::map,
                                             &step_reader::drop,      &step_reader::hash,      &step_reader::compute,
                                             &step_reader::lua,       &step_reader::lookup,    &step_reader::call};
    for (std::size_t index = 0; index < names.size(); ++index)
      if (given_[names.at(index)])
        return (this->*readers.at(index))();
    given_.allow(names);
    given_.fail(fmt::format("expected a step: one of {}", fmt::join(names, ", ")));
  }

private:
  /// A column that becomes a part of the event is no attr, so its name alone would always miss.
  event_field part(const std::string& name) const {
    const auto is_from = [&](const std::optional<column_source>& source) {
      return source && std::find(source->columns.begin(), source->columns.end(), name) != source->columns.end();
    };
    const auto is_attr = [&](const auto& declared) { return declared.first == name; };
    if (parse_ == nullptr || std::any_of(parse_->attrs.begin(), parse_->attrs.end(), is_attr))
      return event_field::incoming(name);
    return event_field::incoming(is_from(parse_->target)   ? "target"
                                 : is_from(parse_->user)   ? "user"
                                 : is_from(parse_->action) ? "action"
                                                           : name);
  }

  std::vector<event_field> parts(const field& listed) const {
    std::vector<event_field> found;
    for (const field& each : listed.one_or_many())
      found.push_back(part(each.id()));
    return found;
  }

  transform_step filtering() const {
    const std::string_view name = given_["filter"] ? "filter" : "exclude";
    given_.allow({name});
    given_[name].allow({"action", "where"});
    filter test = filter::read(given_[name], zone_);
    for (condition& each : test.conditions) {
      const std::string written = each.subject.name();
      each.subject = part(written);
      if (each.subject.name() != written)
        given_[name]["where"][written].fail(fmt::format("is the event's {} by now; test that", each.subject.name()));
      if (each.subject.which > event_field::part::attr)
        for (std::string& operand : each.operands)
          operand = pack(field{value{operand}}.text());
    }
    return filter_step{std::move(test), name == "filter"};
  }

  transform_step rename() const {
    given_.allow({"rename"});
    rename_step made;
    for (const auto& [from, to] : given_["rename"].members())
      made.moves.emplace_back(part(from), event_field::incoming(to.id()));
    return made;
  }

  transform_step merge() const {
    given_.allow({"merge", "into", "separator"});
    return merge_step{parts(given_["merge"]), event_field::incoming(given_["into"].id()),
                      given_["separator"] ? std::optional{given_["separator"].text()} : std::nullopt};
  }

  transform_step split() const {
    given_.allow({"split", "separator"});
    return split_step{{event_field::part::attr, given_["split"].id()}, given_["separator"].id()};
  }

  transform_step map() const {
    given_.allow({"map", "values", "default", "into"});
    const event_field subject = part(given_["map"].id());
    map_step made{subject, given_["into"] ? event_field::incoming(given_["into"].id()) : subject, {}, {}};
    const auto content = [&](const field& of) {
      return made.into.which == event_field::part::attr || !of ? of.scalar() : pack(of.text());
    };
    if (!given_["values"])
      given_["values"].fail("is required: a map from each old value to its new one");
    for (const auto& [old_value, new_value] : given_["values"].members())
      made.values[old_value] = content(new_value);
    if (given_["default"])
      made.fallback = content(given_["default"]);
    return made;
  }

  transform_step drop() const {
    given_.allow({"drop"});
    return drop_step{parts(given_["drop"])};
  }

  transform_step hash() const {
    given_.allow({"hash", "key"});
    if (!given_["key"])
      given_["key"].fail(
          "is required: a secret, since a plain hash of a phone number or an address is easily reversed");
    return hash_step{parts(given_["hash"]), given_["key"].id()};
  }

  transform_step compute() const {
    given_.allow({"compute", "into"});
    compute_step made{event_field::incoming(given_["into"].id()), formula{given_["compute"]}, {}};
    for (const std::string& name : made.sum.names())
      made.inputs.push_back(part(name));
    return made;
  }

  transform_step lua() const {
    given_.allow({"lua"});
    return lua_step{script{given_["lua"], "event"}};
  }

  transform_step lookup() const {
    given_.allow({"lookup", "by"});
    return lookup_step{given_["lookup"].id(), part(given_["by"].id())};
  }

  transform_step call() const {
    given_.allow({"call", "by", "headers", "timeout", "cache", "on_failure"});
    constexpr std::array<std::string_view, 3> policies{"reject", "skip", "fail"};
    if (!given_["on_failure"])
      given_["on_failure"].fail("is required: reject the events, skip this step, or fail the whole request");
    return call_step{http_target::read(given_, "call", 1s), part(given_["by"].id()),
                     given_["cache"] ? given_["cache"].length(0ms) : 1min,
                     static_cast<call_step::policy>(given_["on_failure"].choice("policy", policies))};
  }

  const field& given_;
  const parse_definition* parse_;
  const calendar& zone_;
};

} // namespace

transform_step read_transform(const field& given, const parse_definition* parse, const calendar& zone) {
  return step_reader{given, parse, zone}.read();
}

} // namespace troupe
