#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

enum class exit_status : std::uint8_t { done, failed, bad_usage };

/// How a client subcommand reaches a node.
struct connection_options {
  std::string address = "127.0.0.1:7400";
  std::string token;
  std::string ca = {}; ///< A PEM file, or `system`. Empty for no TLS.
};

struct host_options {
  std::string address = "127.0.0.1:7350";
  std::string password = "sesame";
  int per_second = 20;
  std::string driver = "line";
  std::string sign_in = {};
  std::string second_login = "evict";
};

struct node_options {
  std::optional<std::string> file;
  std::optional<std::string> name;
  std::vector<std::string> survivors;
  bool accepts_loss = false;
  std::string log = "text";
};

struct certs_options {
  std::string file;
  std::vector<std::string> hosts;
  int days = 825;
  bool renews = false;
};

struct apply_options {
  std::string file;
  bool dry_run = false;
  bool may_delete = false;
};

struct import_options {
  std::string pipeline;
  std::vector<std::string> files;
  bool pays_rewards = false;
  bool follows = false;
  std::vector<std::string> features = {}; ///< Instead of a pipeline.
  std::optional<std::string> decimal = {};
  std::optional<std::string> format = {};
};

struct backfill_options {
  std::string pipeline;
  std::vector<std::string> attrs;
  std::vector<std::string> actions;
  std::optional<std::string> where;
  std::optional<std::string> from;
  std::optional<std::string> to;
  bool restarts = false;
};

struct export_options {
  std::string format = "csv";
  std::vector<std::string> features;
  std::optional<std::string> when;
  std::optional<std::string> since;
  std::optional<double> sample;
  std::optional<std::string> at;
  std::optional<std::string> moments;
  std::optional<std::string> decimal;
};

struct trial_options {
  std::string pipeline;
  std::string file;
  std::optional<std::string> config;
  std::size_t records = 10;
};

/// Each may throw a refusal. `bad_usage` says that it is the fault of an argument or a file.
exit_status run_node(const node_options& options);
exit_status run_check(const std::string& file);
exit_status run_certs(const certs_options& options);
exit_status run_host(const host_options& options);
exit_status run_demo();
exit_status run_apply(const connection_options& connection, const apply_options& options);
exit_status run_call(const connection_options& connection, const std::string& method, const std::string& json);
exit_status run_import(const connection_options& connection, const import_options& options);
exit_status run_batch_import(const connection_options& connection, const import_options& options);
exit_status run_backfill(const connection_options& connection, const backfill_options& options);
exit_status run_export(const connection_options& connection, const export_options& options);
exit_status run_trial(const connection_options& connection, const trial_options& options);
exit_status run_shell(const connection_options& connection, const std::vector<std::string>& lines);

} // namespace troupe
