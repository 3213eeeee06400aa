#pragma once

#include "actors/gateway/event_maker.hpp"
#include "schemas/json.hpp"
#include "schemas/yaml.hpp"

namespace troupe::testing {

/// What a reader makes of some bytes: each event as JSON, or why there is none.
class parsed_events final : private event_maker::receiver {
public:
  parsed_events(const parse_definition& parse, std::unique_ptr<byte_source> bytes, bool is_message = false) {
    event_maker maker{parse};
    const std::string no_attrs = pack_map();
    try {
      bytes = decoded(std::move(bytes), parse.dialect.encoding);
      const auto records =
          is_message ? records_in(bytes->read(), parse, value{no_attrs}) : open_records(*bytes, parse, value{no_attrs});
      while (const auto next = records->next())
        maker.make(*next, *this);
    } catch (const refusal& problem) {
      reject(problem.what());
    }
  }

  std::vector<std::string> lines;

private:
  std::string id_for(std::uint64_t content, std::size_t /*index*/) override {
    return event_maker::id_by_content(content, 0);
  }
  void take(std::string_view packed_event) override { lines.push_back(to_json(value{packed_event})); }
  void reject(std::string_view reason) override { lines.push_back(fmt::format("rejected: {}", reason)); }
  void skip() override { lines.emplace_back("skipped"); }
};

inline parse_definition parse_of(std::string_view yaml) {
  return parse_definition::read(field{value{from_yaml(yaml).c_str()}}, {});
}

} // namespace troupe::testing
