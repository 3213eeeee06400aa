// The shell's views of streams.
#include "runtime/cli/shell.hpp"
#include "runtime/cli/shell_syntax.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

namespace troupe {

void shell::streams(words /*arguments*/) {
  const std::string result = call("stream.list");
  collector rows;
  for (const value each : value{result}["streams"].items()) {
    const value groups = each["groups"];
    for (const value group : groups.size() == 0 ? value{}.each() : groups.items())
      rows.add().put_map("stream", each["stream"], "items", each["items"], "group", group["group"], "lag", group["lag"],
                         "oldest", group["oldest"], "open", group["open"], "dropped", group["dropped"]);
  }
  print(value{rows.as_list().c_str()});
}

void shell::tail(words arguments) {
  std::optional<std::int64_t> after;
  repeat(arguments.subspan(1), [&] {
    const std::string result =
        call("stream.tail", pack_map("stream", unquote(arguments[0]), "after", after, "limit", limits::items_per_read));
    after = value{result}["next"].integer();
    for (const value item : value{result}["items"].items())
      fmt::print("{}\n", printable(to_json(item)));
  });
}

} // namespace troupe
