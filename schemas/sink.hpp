#pragma once

#include "schemas/field.hpp"

#include <variant>

namespace troupe {

struct http_target {
  /// Reads the keys `url_key`, `headers` and `timeout`.
  static http_target read(const field& given, std::string_view url_key, duration usual_timeout);

  std::string url;
  std::vector<std::string> headers; ///< Each as `Name: value`.
  duration timeout;
};

struct kafka_target {
  /// Reads the keys `kafka`, `topic` and `settings`.
  static kafka_target read(const field& given);

  std::vector<std::string> topics;
  std::map<std::string, std::string> settings; ///< For librdkafka, with the brokers.
};

/// The names and the sources of the fields that a reader is given. Empty gives items as they are.
using projection = std::vector<std::pair<std::string, std::string>>;

projection read_projection(const field& given);

/// Where in a stream to start.
struct stream_place {
  /// Takes `beginning`, `end` or a time.
  static stream_place read(const field& given, const calendar& zone);

  moment time; ///< `dawn` and `doomsday` are the two ends.
};

/// Something outside that a stream's items are sent to.
struct sink_definition {
  enum class encoding : std::uint8_t { json, json_lines, msgpack, csv };

  /// Leaves it to the caller to refuse other keys than `keys_of`.
  static sink_definition read(const field& given, const calendar& zone);
  static std::vector<std::string_view> keys_of(const field& given);
  std::string group() const { return "send:" + name; }

  std::string name;
  std::variant<http_target, kafka_target> target;
  encoding format = encoding::json;
  projection fields = {};
  std::optional<stream_place> from = {};
  std::int64_t batch = 0;
  std::uint64_t content = 0; ///< A hash of its definition.
};

struct stream_definition {
  /// Leaves it to the caller to refuse other keys than its own.
  static stream_definition read(const field& given, const calendar& zone, duration usual_keep = 24h * 7);

  duration keep = 24h * 7;         ///< Items that every group has acknowledged.
  std::optional<duration> max_age; ///< Any item.
  projection fields;
  std::vector<sink_definition> sinks;
  bool holds_rewards = false;
  bool holds_dead_letters = false;
};

/// The stream for what fails in a pipeline, or in `event.put` with none.
std::string dead_letters_of(std::string_view pipeline);

} // namespace troupe
