// A libFuzzer target. The first byte is the size of the pieces in which the rest comes from an eTerm host.

#include "actors/terminal/drivers/driver.hpp"
#include "schemas/text.hpp"
#include "schemas/yaml.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace troupe;
  static const std::string written = from_yaml("{driver: eterm, address: '127.0.0.1:350'}");
  static const host_definition host = host_definition::read(field{value{written}});
  if (size == 0)
    return 0;
  const auto link = eterm_driver.make(host);
  link->login({.account = "a", .password = "p"}, "127.0.0.1");
  std::string screens;
  try {
    for (std::size_t at = 1; at < size; at += data[0] + 1U) {
      // A buffer of its own, so that a read past its end is seen.
      const std::vector<char> piece{data + at, data + std::min(size, at + data[0] + 1U)};
      std::string_view unread{piece.data(), piece.size()};
      std::string out;
      while (const auto said = link->take(unread, out)) {
        if (said->what == utterance::type::reply && !is_utf8(said->text))
          std::abort();
        if (eterm_driver.continues(said->text))
          eterm_driver.join(screens, said->text);
      }
      link->partial_reply();
    }
  } catch (const refusal&) {
    // The link would be replaced.
  }
  return 0;
}
