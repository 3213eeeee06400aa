#include "actors/editor/hidden_secrets.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

constexpr std::string_view hidden_mark = "<hidden";

/// The keys of a reader, a step or a sender that hold its secrets, or say where they go.
bool is_guarded(std::string_view key) {
  constexpr std::array<std::string_view, 6> guarded{"call", "webhook", "headers", "kafka", "settings", "key"};
  return std::ranges::find(guarded, key) != guarded.end();
}

/// Gives the guarded members of each part of a pipeline, as they are shown.
class concealer {
public:
  std::string shown(std::string_view key, value content) {
    if (key == "key")
      return pack(next_mark());
    if (key == "call" || key == "webhook")
      return pack(shown_url(std::string{content.text()}));
    if (!content.is_map())
      return std::string{content.packed()};
    static const RE2 secret_setting{"password|secret|token|passphrase|key|config"};
    collector members;
    for (const auto [name, each] : content.members())
      members.add().put_all(name, raw{key == "headers" || RE2::PartialMatch(name.text(), secret_setting)
                                          ? pack(next_mark())
                                          : std::string{each.packed()}});
    return members.as_map();
  }

private:
  std::string next_mark() { return ++count_ == 1 ? "<hidden>" : fmt::format("<hidden {}>", count_); }

  std::string shown_url(const std::string& url) {
    static const RE2 parts{"([^/]*//)([^/?#]*@)?([^/?#]*)(.*)"};
    std::string scheme;
    std::string user;
    std::string host;
    std::string rest;
    RE2::FullMatch(url, parts, &scheme, &user, &host, &rest);
    return user.empty() && rest.size() <= 1 ? url : fmt::format("{}{}/{}", scheme, host, next_mark());
  }

  int count_ = 0;
};

/// Copies a pipeline, with each guarded member replaced by what `replace` gives for it and its part.
document rewrite(const document& source, absl::FunctionRef<std::string(const field& part, member guarded)> replace) {
  packer out;
  std::map<std::size_t, int> lines;
  const auto copy_lines = [&](value from, std::size_t bytes) {
    const auto first = static_cast<std::size_t>(from.start() - source.packed.data());
    for (auto at = source.line_at_offset.lower_bound(first);
         at != source.line_at_offset.end() && at->first < first + bytes; ++at)
      lines[out.size() + at->first - first] = at->second;
    return &out;
  };
  const auto copy = [&](value from) { copy_lines(from, from.packed().size())->put(from); };
  const field root{source};
  if (!root.content().is_map())
    return source;
  copy_lines(root.content(), 1)->map(root.content().size());
  for (const auto [key, content] : root.content().members()) {
    copy(key);
    if (content.is_nil() || (key.text() != "read" && key.text() != "transform" && key.text() != "send")) {
      copy(content);
      continue;
    }
    if (content.is_list())
      copy_lines(content, 1)->list(content.size());
    for (const field& part : root[key.text()].one_or_many()) {
      part.content().is_map() ? void(copy_lines(part.content(), 1)->map(part.content().size())) : copy(part.content());
      for (const member each : part.content().members()) {
        copy(each.key);
        is_guarded(each.key.text()) ? void(copy_lines(each.content, 1)->put(raw{replace(part, each)}))
                                    : copy(each.content);
      }
    }
  }
  return {out.take(), std::move(lines)};
}

/// Equal for parts whose guarded members are, however they are quoted.
std::map<std::string, std::string> guarded_in(value part) {
  std::map<std::string, std::string> found;
  for (const auto [key, content] : part.members())
    if (packer plain; is_guarded(key.text())) {
      put_plain(plain, content);
      found[std::string{key.text()}] = plain.take();
    }
  return found;
}

} // namespace

std::string with_secrets_hidden(value pipeline) {
  concealer marks;
  return rewrite({std::string{pipeline.packed()}, {}},
                 [&](const field&, member each) { return marks.shown(each.key.text(), each.content); })
      .packed;
}

document with_secrets_restored(const document& edited, value before) {
  const std::string shown = with_secrets_hidden(before);
  std::map<std::map<std::string, std::string>, value> originals;
  for (const std::string_view stage : {"read", "transform", "send"}) {
    std::size_t index = 0;
    for (const value part : value{shown}[stage].each())
      originals[guarded_in(part)] = before[stage].is_list() ? before[stage].item(index++) : before[stage];
  }
  return rewrite(edited, [&](const field& part, member each) {
    if (each.content.packed().find(hidden_mark) == std::string_view::npos)
      return std::string{each.content.packed()};
    const auto original = originals.find(guarded_in(part.content()));
    if (original == originals.end())
      part[each.key.text()].fail(
          "has a hidden secret, but its address or settings have changed; type the secret again");
    return std::string{original->second[each.key.text()].packed()};
  });
}

} // namespace troupe
