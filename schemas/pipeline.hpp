#pragma once

#include "schemas/transform.hpp"

namespace troupe {

/// A file that one node follows as it grows.
struct file_reader {
  std::string path;
  std::string node; ///< Empty for every node.
};

struct kafka_reader {
  kafka_target source;
  std::string group;
  stream_place from; ///< For a partition that the group has no offset in.
};

using reader_definition = std::variant<file_reader, kafka_reader>;

/// Where those of a pipeline's events go that pass a test.
struct sender_definition {
  filter takes;
  std::string stream;        ///< Empty for profiles.
  bool is_by_action = false; ///< `stream` holds {action}, which each of `takes.actions` fills in.
  projection fields = {};
  std::optional<sink_definition> sink = {};

  std::string stream_for(std::string_view action) const;
  std::vector<std::string> streams() const;
};

struct pipeline_definition {
  static pipeline_definition read(const std::string& name, const field& given, const calendar& cluster_zone);

  std::string written_parse; ///< Packed as written, or nil: importers read it for themselves.
  parse_definition parse;
  std::vector<reader_definition> readers = {};
  std::uint64_t reading = 0; ///< A hash of all that its readers depend on.
  std::vector<transform_step> transform = {};
  std::uint64_t transforming = 0; ///< A hash of those.
  std::vector<sender_definition> senders = {};
  bool has_rules = true; ///< Its live events are tested by rules.
};

/// A table's rows are held by its actor. The catalog only names their version.
struct table_definition {
  /// Takes `{digest, key}`, or a whole table as catalogs of format 2 held it.
  static table_definition read(const std::shared_ptr<const std::string>& packed);

  std::uint64_t digest = 0; ///< Of its file, packed. 0 if it has none.
  std::string key = {};
  std::shared_ptr<const std::string> rows = {}; ///< Null unless the catalog holds them.
};

} // namespace troupe
