// The two drivers, byte by byte.
#include "actors/terminal/drivers/eterm_wire.hpp"
#include "actors/terminal/kind.hpp"
#include "actors/terminal/messages.hpp"
#include "runtime/cli/simulated_host.hpp"
#include "schemas/encoding.hpp"
#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"
#include "tests/support/tls_server.hpp"

#include <absl/strings/escaping.h>
#include <sys/socket.h>

#include <thread>

namespace troupe::testing {
namespace {

using namespace std::string_literals;

std::string bytes_of(std::string hex) {
  std::erase(hex, ' ');
  return absl::HexStringToBytes(hex);
}

std::string screen_of(const std::string& text) {
  return eterm::decode_screen(eterm::data_frame("(Q", "\x0f", text, "\x03"));
}

/// A terminal on a link that the test speaks for.
struct wired_terminal {
  explicit wired_terminal(std::string_view host_keys, std::string_view terminal_keys = {})
      : host{terminal_kind().make, "T",
             fmt::format("hosts: {{h: {{address: 'host:1', {}}}}}\nterminals: [{{terminal_no: T, agent_id: A, host: h, "
                         "password: pw, {}}}]",
                         host_keys, terminal_keys)} {
    host.restart();
    accept();
  }

  void accept() {
    host.link = fake_host::link_state::open;
    host.guest().on_link(host, {link_event::type::opened, "192.0.2.10"});
  }
  /// In pieces of seeded sizes.
  void hear(std::string_view bytes) {
    while (!bytes.empty() && host.link == fake_host::link_state::open) {
      const std::string piece{bytes.substr(0, static_cast<std::size_t>(random.between(1, 40)))};
      bytes.remove_prefix(piece.size());
      host.guest().on_link(host, {link_event::type::data, piece});
    }
  }
  std::string sent() {
    REQUIRE(host.transmitted.size() == 1);
    return std::exchange(host.transmitted, {}).front();
  }
  /// Answers an eTerm command, and returns it.
  std::string show(std::string_view screen) {
    std::string command = eterm::decode_screen(sent(), false).substr(3);
    hear(eterm_reply(screen));
    host.advance(20ms);
    return std::string{trim(command)};
  }
  void open_session() {
    sent();
    hear(eterm_login_reply());
    CHECK(sent() == bytes_of("01FE0011 14100002 00 0000000000000000"));
    hear(bytes_of("01FD00060000"));
  }
  void log_in() {
    open_session();
    host.advance(250ms);
    CHECK(show("NO PNR") == "IG");
  }
  auto run(std::string_view fields) {
    return host.ask(pack_list(terminal_verb::run, raw{from_yaml(fmt::format("{{agent_id: A, {}}}", fields))}));
  }
  std::string state(std::string_view key = "state") {
    return std::string{value{host.guest().inspect(host).c_str()}[key].text()};
  }

  fake_host host;
  dice random{7};
};

std::string part(const std::shared_ptr<std::optional<answer>>& outcome, std::string_view path) {
  REQUIRE(outcome->has_value());
  return **outcome ? part_of(value{***outcome}, path) : shown(**outcome);
}

TEST_CASE("Chinese text has the three forms of the wire, and all of GBK makes the round trip") {
  CHECK(eterm::encode_text("A上白北朝镕1") == "A" + bytes_of("1B0E 494F 2257 2723 2533 784D6445 1B0F") + "1");
  CHECK(screen_of(bytes_of("1B0E 3057 4778 7847453F 1B0F")) == "白区亐");
  int characters = 0;
  std::string lost;
  for (int code = 0x8140; code <= 0xfefe; ++code)
    if (const auto text = transcode(std::string{static_cast<char>(code >> 8), static_cast<char>(code)}, "GBK", utf8)) {
      ++characters;
      lost += screen_of(eterm::encode_text(*text + "x" + *text).value_or("")) == *text + "x" + *text ? "" : *text;
    }
  CHECK(lost == "");
  CHECK(characters > 21'000);
  CHECK_FALSE(eterm::encode_text("😀"));
}

TEST_CASE("a screen has 80 columns, and its escapes are not text") {
  const std::string full(80, 'X');
  CHECK(screen_of(full + "NEXT\r\r\x1cHI\x1d\x1b"
                         "b!\r\x1e") == full + "\nNEXT\n\nHI!");
  CHECK(screen_of(std::string(78, 'X') + *eterm::encode_text("上海")) == std::string(78, 'X') + "上\n海");
  CHECK(eterm::decode_screen(eterm::frame(eterm::frame_type::data, "\0\0\0\1(Q \x0f\x02OTHER FORM!*\x0f\x03"s)) ==
        "OTHER FORM");
  dice random{1};
  for (int round = 0; round < 3000; ++round) {
    std::string noise;
    for (auto size = random.between(0, 30); size > 0; --size)
      noise += random.one_in(4) ? random.pick<std::string>({"\x1b\x0e", "\x1b", "x", "\x02"})
                                : std::string{static_cast<char>(random.between(0, 255))};
    REQUIRE(is_utf8(eterm::decode_screen(eterm::frame(eterm::frame_type::data, noise))));
    REQUIRE(is_utf8(screen_of(noise)));
  }
}

TEST_CASE("eterm logs in, takes a greeting, signs in, keeps alive, and signs in again when it must") {
  wired_terminal subject{"driver: eterm", "account: USER1, sign_in: 1234/op"};
  const std::string login = subject.host.transmitted.front();
  CHECK(login.size() == 162);
  CHECK(login.substr(0, 20) == "\x01\xa2USER1"s + std::string(11, '\0') + "pw");
  CHECK(login.substr(50, 41) == "020000000001192.0.2.10     3847010\0"s + "000000");
  subject.open_session();
  subject.host.advance(100ms);
  subject.hear(eterm_reply("WELCOME") + bytes_of("01F80006 4142"));
  subject.host.advance(250ms);
  subject.hear(eterm_reply("PLEASE WAIT - TRANSACTION IN PROGRESS"));
  CHECK(subject.show("SIGNED IN A") == "SI:1234/op");
  CHECK(subject.show("NO PNR") == "IG");
  CHECK(subject.state() == "logged_in");

  subject.host.advance(3min);
  CHECK(subject.sent() == bytes_of("01FB000500"));
  subject.hear(bytes_of("01FA000500"));
  const auto lost = subject.run("commands: [RT, END]");
  CHECK(subject.show("SI") == "RT");
  CHECK(part(lost, "") == "incomplete");
  CHECK(subject.show("PROT SET OP") == "SI:1234/op");
  CHECK(subject.state() == "login_failed");
  CHECK_CONTAINS(subject.state("reason"), "PROT SET ***");
}

TEST_CASE(
    "eterm confirms its reset, joins frames that come together, and drops a link whose keep-alive is not answered") {
  wired_terminal subject{"driver: eterm"};
  subject.log_in();
  const auto two = subject.run("commands: [RT]");
  subject.hear(eterm_reply("ONE"));
  subject.host.advance(10ms);
  subject.show("TWO");
  CHECK(part(two, "replies") == R"(["ONE\nTWO"])");
  CHECK(subject.show("PNR IGNORED") == "IG");
  CHECK(part(subject.run("commands: [RT]"), "") == "null");
  CHECK(subject.show("NO PNR") == "IG");
  subject.host.advance(3min + 5s);
  CHECK_CONTAINS(subject.state("reason"), "did not answer");
}

TEST_CASE("eterm tells a wrong password, a client check, a second login and a late greeting apart") {
  for (const auto& [said, state] : {std::pair{eterm_login_reply("10001: 不对"), "login_failed"},
                                    {eterm_login_reply() + bytes_of("01F60005 00"), "login_failed"},
                                    {eterm_login_reply("10002: 已经登录"), "connect_failed"},
                                    {"HTTP/1.1 400"s, "connect_failed"}}) {
    wired_terminal subject{"driver: eterm, login_attempts: 1"};
    subject.hear(said);
    CHECK(subject.state() == state);
  }
  wired_terminal subject{"driver: eterm"};
  subject.open_session();
  subject.host.advance(250ms);
  subject.show("WELCOME");
  CHECK(subject.state() == "connect_failed");
}

TEST_CASE("a late frame that takes a reset's turn cannot shift a reply to the next holder") {
  wired_terminal subject{"driver: eterm"};
  subject.log_in();
  subject.run("commands: [RT]");
  subject.show("FIRST");
  CHECK(subject.show("LATE SECOND") == "IG");
  subject.host.advance(50ms);
  CHECK(subject.show("NO PNR") == "IG");
  CHECK(part(subject.run("commands: [NEXT]"), "") == "null");
  subject.hear(eterm_reply("NO PNR"));
  CHECK_CONTAINS(subject.state("reason"), "no command asked for");
}

TEST_CASE("a wrong sign-in is a denial after a late greeting, and before a close, and a printer's frames are ignored") {
  wired_terminal late{"driver: eterm", "sign_in: 1/x"};
  late.open_session();
  late.host.advance(250ms);
  late.show("WELCOME");
  late.show("PROT SET");
  CHECK(late.state() == "login_failed");
  wired_terminal closed{"driver: eterm", "sign_in: 1/x"};
  closed.open_session();
  closed.host.advance(250ms);
  closed.hear(eterm_reply("PROT SET") + bytes_of("01FC000500"));
  CHECK(closed.state() == "login_failed");
  wired_terminal printing{"driver: eterm"};
  printing.log_in();
  for (const char byte : bytes_of("0100000C 0C000001 8C0C0003"))
    printing.hear(std::string{byte});
  CHECK(printing.state() == "logged_in");
}

TEST_CASE("paging follows each kind of mark up to its cap, and stops where flights run into the next day") {
  wired_terminal subject{"driver: eterm"};
  subject.log_in();
  const auto marked = [](std::string_view line, char mark) { return fmt::format("{:79}{}", line, mark); };
  const auto paged = subject.run("commands: [FD, AV, {send: RT, pages: 2}], pages: 5");
  subject.show("A\n" + marked("B", '+'));
  CHECK(subject.show(marked("C", '-') + "\nD") == "PN");
  CHECK(subject.show("15MAR(SUN) PEKSHA\n1  ZZ1\n2+ ZZ2") == "AV");
  subject.show("15MAR(SUN) PEKSHA\n1+ ZZ3");
  subject.show("16MAR(MON) PEKSHA\n1+ ZZ4");
  CHECK(subject.show("PAGE 1/3") == "RT");
  subject.show("PAGE 2/3");
  CHECK(part(paged, "replies.0") == "A\nB\nC\nD");
  CHECK(part(paged, "replies.1").ends_with("1+ ZZ3"));
  CHECK(part(paged, "more") == "[2]");
  CHECK(part(paged, "sent") == "7");
}

TEST_CASE("the line driver takes a greeting, a prompt, its own line end and an encoding") {
  wired_terminal subject{"driver: line, greeting: 'name: $', prompt: '> ', line_end: cr, encoding: GBK, reset: none, "
                         "login: {send: '{account}', expect: HELLO}, paging: {more: MORE$, next: M}"};
  subject.hear("Welcome\r\nname:");
  CHECK(subject.host.transmitted.empty());
  subject.hear(" ");
  CHECK(subject.sent() == "T\r");
  subject.hear("HELLO\r> ");
  const auto outcome = subject.run("commands: [上], pages: 3");
  CHECK(subject.sent() == "\xc9\xcf\r");
  subject.hear("a > b\r\n\r\n\xc9\xcf MORE\r\n> ");
  CHECK(subject.sent() == "M\r");
  subject.hear("end\r> ");
  CHECK(part(outcome, "replies.0") == "a > b\n\n上 MORE\nend");
  CHECK(part(subject.run("commands: [😀]"), "") == "bad_request");
}

TEST_CASE("the line driver ends a reply at its last line, or in silence") {
  wired_terminal by_line{R"(driver: line, last_line: '^\d+ ', reset: none)"};
  const auto listed = by_line.run("commands: [LIST]");
  by_line.hear("250-one\r\n250 two\r\n");
  CHECK(part(listed, "replies.0") == "250-one\n250 two");
  wired_terminal by_silence{"driver: line, settle: 50ms, reset: none"};
  const auto quiet = by_silence.run("commands: [LIST]");
  by_silence.hear("one\n");
  by_silence.host.advance(40ms);
  by_silence.hear("two\n");
  by_silence.host.advance(50ms);
  CHECK(part(quiet, "replies.0") == "one\ntwo");
}

TEST_CASE("a booking goes through the simulated eterm host, which refuses or evicts a second login") {
  for (const std::string policy : {"refuse", "evict"}) {
    const host_server host{
        {"127.0.0.1", 0}, simulate_eterm_host({.sign_in = "12/op", .second_login = policy}), host_protocol::eterm};
    test_node node{
        fmt::format("hosts: {{h: {{driver: eterm, address: '{}'}}}}\n"
                    "terminals: [{{terminal_no: T, agent_id: A, host: h, password: sesame, sign_in: 12/op}}]",
                    host.address().text())};
    const std::string booked = node.get(
        "terminal.run",
        "{agent_id: A, wait: 1m, commands: [AV PEKSHA 15MAR, SD 1Y1, NM 朱镕, '@', {send: FD, pages: 9}]}", "replies");
    CHECK_CONTAINS(booked, "朱镕");
    CHECK_CONTAINS(booked, "12 ZZ/M");
    node.ask("terminal.add", "{terminal_no: U, account: T, agent_id: B, host: h, password: sesame}");
    wait_until("the second login",
               [&] { return contains(node.running().errors(), policy == "refuse" ? "已经登录" : "lost the link"); });
  }
}

TEST_CASE("over TLS, no password leaves until the host is verified by authority and name, or by fingerprint") {
  std::atomic<int> lines = 0;
  const tls_server host{[&](SSL* session) {
    for (char letter = 0; SSL_read(session, &letter, 1) == 1;)
      if (letter == '\n' && ++lines > 0)
        SSL_write(session, "OK\r\n", 4);
  }};
  for (const auto& [settings, outcome] :
       {std::pair{"true"s, "not trusted"},
        {"{ca: ca.pem}", "mismatch"},
        {fmt::format("{{fingerprint: '{}'}}", std::string(64, 'a')), "another fingerprint"},
        {"{ca: ca.pem, name: localhost}", "accepted the login"},
        {fmt::format("{{fingerprint: '{}'}}", host.fingerprint()), "accepted the login"}}) {
    test_node node{
        fmt::format("hosts: {{h: {{driver: line, address: '{}', tls: {}, login: {{send: SI}}, reset: none}}}}\n"
                    "terminals: [{{terminal_no: T, agent_id: A, host: h}}]",
                    host.address.text(), settings),
        false};
    host.write_certificate(node.path("ca.pem"));
    node.start();
    wait_until(outcome, [&, wanted = outcome] {
      return contains(node.get("terminal.list", "{}", "terminals.0.reason"), wanted);
    });
    if (contains(outcome, "accepted"))
      CHECK(node.get("terminal.run", "{agent_id: A, commands: [X]}", "replies") == R"(["OK"])");
    else
      CHECK(lines == 0);
  }
}

} // namespace
} // namespace troupe::testing
