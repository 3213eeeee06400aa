#include "tests/support/test_node.hpp"

#include "schemas/json.hpp"
#include "schemas/yaml.hpp"

#include <absl/strings/str_split.h>

namespace troupe::testing {

outcome run_troupe(std::vector<std::string> arguments, std::string_view input) {
  arguments.insert(arguments.begin(), TROUPE_BINARY);
  process running{arguments, input};
  return {running.wait(), running.output(), running.errors()};
}

std::string shown(const answer& outcome) {
  return outcome ? to_json(value{*outcome}) : std::string{name_of(outcome.error().code)};
}

std::string part_of(value part, std::string_view path) {
  for (const auto step : absl::StrSplit(std::string{path}, '.', absl::SkipEmpty{}))
    part = part.is_list() ? part.item(std::stoul(std::string{step})) : part[std::string{step}];
  return part.is_string() ? std::string{part.text()} : to_json(part);
}

test_node::test_node(std::string_view definitions, bool starts) {
  write_config(definitions);
  if (starts)
    start();
}

void test_node::write_config(std::string_view definitions) const {
  write_file(path("cluster.yaml"),
             fmt::format("nodes: [{{name: a, client: \"{}\", data: data}}]\n{}\n", address_.text(), definitions));
}

void test_node::start() {
  process_ =
      std::make_unique<process>(std::vector<std::string>{TROUPE_BINARY, "node", "--config", path("cluster.yaml")});
  wait_until("the node to listen", [&] {
    if (!process_->is_running())
      throw std::runtime_error{"the node ended: " + process_->errors()};
    return contains(process_->errors(), "listens on");
  });
}

int test_node::stop(int signal) {
  client_.reset();
  process_->signal(signal);
  return process_->wait();
}

answer test_node::call(std::string_view method, std::string_view fields) {
  if (!client_)
    client_ = connect();
  return client_->ask(method, from_yaml(fields));
}

std::string test_node::ask(std::string_view method, std::string_view fields) { return shown(call(method, fields)); }

std::string test_node::get(std::string_view method, std::string_view fields, std::string_view path) {
  const answer outcome = call(method, fields);
  if (!outcome)
    return fmt::format("{}: {}", shown(outcome), outcome.error().message);
  return part_of(value{*outcome}, path);
}

std::string test_node::refusal_of(std::string_view method, std::string_view fields) {
  const answer outcome = call(method, fields);
  return outcome ? "it succeeded" : outcome.error().message;
}

outcome test_node::run(std::vector<std::string> arguments, std::string_view input) const {
  arguments.insert(arguments.begin() + 1, {"--connect", address_.text()});
  return run_troupe(std::move(arguments), input);
}

} // namespace troupe::testing
