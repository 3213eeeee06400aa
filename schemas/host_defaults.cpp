#include "schemas/host_defaults.hpp"

#include "schemas/yaml.hpp"

namespace troupe {
namespace {

constexpr std::string_view common_defaults = R"yaml(
timeout: 5s
gap: 0
settle: 0
greeting_wait: 0
reconnects_per_second: 200
login_attempts: 3
audit: verb
)yaml";

constexpr std::string_view line_defaults = R"yaml(
line_end: crlf
guarded: '(?i)^\W*(S[IO]($|[^A-Z])|AN[: ]\s*\S+/|(SIGN|LOG)[ _-]?(IN|ON|OUT|OFF)\b|PASSW)'
verb: '^\s*([A-Za-z]{1,16}|\S)'
)yaml";

constexpr std::string_view eterm_defaults = R"yaml(
mac: '020000000001'
client_version: '3847010'
settle: 20ms
greeting_wait: 250ms
handshake: {denied: '^10001|client check', retry: '(?i)already|in use|已登录|已经登录|重复登录|正在使用'}
login: {send: '{sign_in}', denied: 'PROT SET|USER GRP'}
reset: {send: IG, expect: 'NO PNR|^\s*$', rounds: 3}
logout: {send: SO}
keepalive: {every: 3m}
interim: '^\W*(SESSION CURRENTLY LOCKED|PLEASE WAIT - TRANSACTION IN PROGRESS)\W*$'
signed_out: '^\W*(SI?\W*$|PLEASE SIGN IN FIRST|[^\n]*SIGNED OUT[^\n]*$)'
errors:
  - '^\W*(PROT SET|USER GRP|AUTHORITY|PENDING|QUE PENDING|TICKET PRINTER IN USE|FORMAT|ILLEGAL|UNABLE|DATE)\W*$'
  - '^\W*(FLT NUMBER|INVALID CHAR|NO DISPLAY|NAMES|CONTACT ELEMENT MISSING|CHECK CONTINUITY)\W*$'
  - '^\W*(MAX TIME FOR EOT|SIMULTANEOUS MODIFICATION)'
paging: {next: PN}
guarded: '(?i)^\W*(SO[A-E]?($|[^A-Z])|SI($|[^A-Z])|AN.*/)'
verb: '(?i)^\s*(ETDZ|DETR|TRFD|RMK|SSR|OSI|PAT|[A-Z]{1,2}|\S)'
)yaml";

} // namespace

const driver_defaults& defaults_for(const field& driver) {
  static const std::vector<driver_defaults> all{
      {"line", {"line_end", "encoding", "prompt", "last_line"}, from_yaml(line_defaults)},
      {"eterm", {"handshake", "mac", "client_version"}, from_yaml(eterm_defaults)}};
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const driver_defaults& each : all)
    names.push_back(each.name);
  return all[driver.choice("driver", names)];
}

value common_host_defaults() {
  static const std::string packed = from_yaml(common_defaults);
  return value{packed};
}

} // namespace troupe
