// What subcommands make of their arguments: a cluster file, a connection, a pipeline or a request.

#include "actors/gateway/line_reader.hpp"
#include "actors/gateway/table_loader.hpp"
#include "runtime/cli/wiring.hpp"
#include "schemas/json.hpp"
#include "schemas/yaml.hpp"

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

} // namespace

cluster_file read_cluster_text(std::string_view text, const std::filesystem::path& as_file) {
  return read_argument(as_file.string(), [&] {
    return cluster_file::read(read_yaml(text, variable), as_file.parent_path(), {load_table, load_sheet});
  });
}

cluster_file load_cluster_file(const std::filesystem::path& file) {
  return read_cluster_text(read_argument(file.string(), [&] { return read_text(file); }), file);
}

pipeline_reading fetch_pipeline(cluster_client& client, const std::string& name) {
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

void blame(const error& failure) {
  if (failure.code <= error_code::not_found)
    throw bad_usage{printable(failure.message)};
  throw refusal{failure};
}

std::string call_with_arguments(cluster_client& client, std::string_view method, std::string_view fields) {
  answer outcome = client.ask(method, fields);
  if (!outcome)
    blame(outcome.error());
  return std::move(*outcome);
}

cluster_client connect_to(const connection_options& options, duration patience, duration patience_to_reconnect) {
  client_settings settings{.token = options.token,
                           .ca = options.ca,
                           .patience = patience,
                           .patience_to_connect = patience_to_reconnect,
                           .is_interruptible = true};
  cluster_client client = read_argument("--connect", [&] {
    for (const std::string_view address : split_text(options.address, ","))
      settings.addresses.push_back(endpoint::parse(address));
    return cluster_client{std::move(settings)};
  });
  // A node that was started a moment ago is given that moment.
  client.connect(1s);
  return client;
}

} // namespace troupe
