#include "runtime/cli/wiring.hpp"

#include "actors/gateway/line_reader.hpp"
#include "actors/gateway/table_loader.hpp"
#include "actors/pool/kind.hpp"
#include "actors/profile/kind.hpp"
#include "actors/terminal/kind.hpp"
#include "schemas/yaml.hpp"

#include "actors/audit/audit.hpp"
#include "actors/editor/editor.hpp"
#include "actors/gateway/commands.hpp"
#include "actors/note/note.hpp"
#include "actors/pool/receipt.hpp"
#include "actors/stream/kind.hpp"
#include "actors/table/kind.hpp"
#include "schemas/json.hpp"
#include <thread>

namespace troupe {
namespace {

std::optional<std::string> variable(const std::string& name) {
  const char* found = std::getenv(name.c_str());
  return found == nullptr ? std::nullopt : std::optional<std::string>{found};
}

std::string read_text(const std::filesystem::path& file) {
  std::string text;
  const auto bytes = open_file(file);
  line_reader lines{*bytes};
  while (const auto line = lines.next()) {
    if (line->too_long || text.size() > limits::request_bytes)
      refuse("line {}: a cluster file has at most 16 MiB, and 1 MiB on a line", line->number);
    text.append(line->text).push_back('\n');
  }
  return text;
}

/// A node that was started a moment ago is given that moment.
rpc_client dial(const endpoint& node) {
  for (int tries = 20;; --tries, std::this_thread::sleep_for(50ms)) {
    try {
      return rpc_client{node};
    } catch (const refusal& problem) {
      if (tries == 0 || !std::string_view{problem.what()}.ends_with("refused"))
        throw;
    }
  }
}

} // namespace

std::vector<kind> all_kinds() {
  std::vector kinds{profile_kind(), terminal_kind(),  pool_kind(),
                    receipt_kind(), allowance_kind(), with_audit(stream_kind()),
                    table_kind(),   note_kind(),      gateway_kind()};
  kinds.front().commands.merge(editor_commands());
  return kinds;
}

cluster_file read_cluster_text(std::string_view text, const std::filesystem::path& as_file) {
  return read_argument(as_file.string(), [&] {
    return cluster_file::read(read_yaml(text, variable), as_file.parent_path(), {load_table, load_sheet});
  });
}

cluster_file load_cluster_file(const std::filesystem::path& file) {
  return read_cluster_text(read_argument(file.string(), [&] { return read_text(file); }), file);
}

pipeline_reading fetch_pipeline(rpc_client& client, const std::string& name) {
  try {
    return pipeline_reading::fetch(client, name);
  } catch (const refusal& problem) {
    if (problem.reason().code == error_code::not_found)
      throw bad_usage{fmt::format("--pipeline: {}", problem.what())};
    throw;
  }
}

std::string json_option(std::string_view option, const std::optional<std::string>& given) {
  return given ? read_argument(option, [&] { return from_json(*given); }) : pack(std::nullopt);
}

std::string call_patiently(rpc_client& client, std::string_view method, std::string_view fields) {
  for (const instant end = read_steady_clock() + 1min;; std::this_thread::sleep_for(100ms)) {
    answer outcome = client.ask(method, fields);
    if (outcome)
      return std::move(*outcome);
    if (outcome.error().code <= error_code::not_found)
      throw bad_usage{printable(outcome.error().message)};
    if (outcome.error().code < error_code::busy || read_steady_clock() > end)
      throw refusal{outcome.error()};
  }
}

rpc_client connect_to(const connection_options& options) {
  const endpoint node = read_argument("--connect", [&] { return endpoint::parse(options.address); });
  rpc_client client = dial(node);
  if (!options.ca.empty())
    client.socket().secure(tls_settings{node.host, options.ca == "system" ? "" : options.ca});
  // Whatever else may listen there would leave the real request waiting for a day.
  client.set_timeout(5s);
  try {
    client.call("ping");
  } catch (const refusal& problem) {
    refuse(problem.reason().code, "{}{}", problem.what(),
           options.ca.empty() ? "; if it uses TLS, give --ca or TROUPE_CA" : "");
  }
  client.set_timeout(rpc_client::longest_wait);
  if (!options.token.empty())
    client.call("auth", pack_map("token", options.token));
  return client;
}

} // namespace troupe
