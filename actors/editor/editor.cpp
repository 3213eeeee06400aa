#include "actors/editor/editor.hpp"

#include "actors/editor/hidden_secrets.hpp"
#include "actors/editor/preview.hpp"
#include "schemas/history.hpp"
#include "schemas/yaml.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_text_bytes = 256 * kib;

std::string text_of(const entry_name& name, const std::string& packed) {
  const std::string shown = name.part == section::pipelines ? with_secrets_hidden(value{packed}) : packed;
  return to_yaml(value{shown});
}

std::uint64_t revision_of(const catalog_entries& all, const entry_name& name) {
  return all.contains(name) ? all.at(name).revision : 0;
}

void list_definitions(front& node, const field& /*request*/, reply& done) {
  const auto all = node.entries();
  collector rows;
  for (const auto& [name, entry] : *all)
    if (is_editable(name.part))
      rows.add().put_map("section", name_of(name.part), "name", name.name, "revision", entry.revision, "text",
                         text_of(name, *entry.packed));
  done(pack_map("entries", raw{rows.as_list()}));
}

void show_history(front& node, const field& request, reply& done) {
  const auto all = node.entries();
  collector rows;
  if (!request["section"] && !request["name"]) {
    for (const auto& [name, entry] : *all)
      if (const std::size_t dot = name.name.find('.'); name.part == section::history)
        rows.add().put_map("section", name.name.substr(0, dot), "name", name.name.substr(dot + 1));
    return done(pack_map("entries", raw{rows.as_list()}));
  }
  const entry_name name = edited_name(request);
  for (const entry_version& each : versions_of(*all, name))
    rows.add().put_map("revision", each.revision, "time", each.time, "service", each.service, "text",
                       each.packed ? std::optional{text_of(name, *each.packed)} : std::nullopt);
  done(pack_map("versions", raw{rows.as_list()}));
}

std::optional<std::string> wanted_content(front& node, const catalog_entries& all, const entry_name& name,
                                          const field& request) {
  if (std::ranges::count(std::array{bool{request["text"]}, request["remove"].is_set(), bool{request["restore"]}},
                         true) != 1)
    refuse("give exactly one of text, remove and restore");
  if (request["text"]) {
    document content = edited_content(all, request);
    node.draft(name, content);
    return std::move(content.packed);
  }
  if (!request["restore"] && !all.contains(name))
    refuse(error_code::not_found, "there is no {}", name.text());
  if (!request["restore"])
    return std::nullopt;
  for (const entry_version& each : versions_of(all, name))
    if (std::cmp_equal(each.revision, request["restore"].whole(0, std::numeric_limits<std::int64_t>::max())))
      return each.packed;
  refuse(error_code::not_found, "the history of {} has no such revision", name.text());
}

void put_definition(front& node, const command_request& request, reply& done) {
  const entry_name name = edited_name(request);
  const auto all = node.entries();
  const error overtaken{error_code::bad_request,
                        fmt::format("{} has been changed by someone else; look at it again first", name.text())};
  if (std::cmp_not_equal(revision_of(*all, name),
                         request["revision"].whole(0, std::numeric_limits<std::int64_t>::max())))
    throw refusal{overtaken};
  const auto change = [overtaken, seen = all->contains(name) ? std::optional{*all->at(name).packed} : std::nullopt,
                       wanted = wanted_content(node, *all, name, request)](const std::optional<std::string>& held) {
    if (held != seen && held != wanted)
      throw refusal{overtaken};
    return wanted;
  };
  node.edit(name, change, request.from, reply{[&node, name, done = std::move(done)](const answer& outcome) mutable {
              done(outcome ? answer{pack_map("revision", revision_of(*node.entries(), name))} : outcome);
            }});
}

} // namespace

entry_name edited_name(const field& request) {
  std::array<std::string_view, editable_sections.size()> names;
  std::ranges::transform(editable_sections, names.begin(), [](section part) { return name_of(part); });
  return {editable_sections.at(request["section"].choice("section", names)), request["name"].id()};
}

document edited_content(const catalog_entries& all, const field& request) {
  const entry_name name = edited_name(request);
  const std::string text = request["text"].text();
  if (text.size() > most_text_bytes)
    request["text"].fail(fmt::format("is longer than {}", format_bytes(most_text_bytes)));
  // The node's environment has secrets that are not the editor's to read.
  const document written = read_yaml(text, [](const std::string& variable) -> std::optional<std::string> {
    refuse("${{{}}} can be used only in the cluster file; type the value here", variable);
  });
  if (value{written.packed}.is_nil())
    request["text"].fail("is empty");
  return name.part != section::pipelines
             ? written
             : with_secrets_restored(written, all.contains(name) ? value{*all.at(name).packed} : value{});
}

kind with_editor(kind gateway, const std::shared_ptr<gateway_state>& shared) {
  const auto preview = [shared](front& node, const command_request& request, reply& done) {
    preview_definition(node, *shared, request, done);
  };
  gateway.commands.insert({{"definition.list", list_definitions},
                           {"definition.put", put_definition},
                           {"definition.history", show_history},
                           {"definition.preview", preview}});
  return gateway;
}

} // namespace troupe
