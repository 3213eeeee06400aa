#include "runtime/cluster/handshake.hpp"

#include "runtime/net/random.hpp"
#include "schemas/digest.hpp"
#include "schemas/framer.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

/// Nodes whose versions differ cannot talk. The greeting that carries it never changes.
constexpr int protocol_version = 5;
constexpr std::string_view magic = "troupe";
constexpr duration handshake_time = 1s;
constexpr std::size_t longest_frame = 4096;

/// A frame is two bytes of length, and one MessagePack value.
class frames {
public:
  explicit frames(blocking_socket& socket) : socket_{socket} {}

  void send(const std::string& packed) {
    socket_.send(std::string{static_cast<char>(packed.size() >> 8U), static_cast<char>(packed.size())} + packed);
  }

  std::string receive() {
    const auto size = static_cast<std::size_t>(detail::big_endian<std::uint16_t>(read(2).data()));
    std::string packed = size <= longest_frame ? read(size) : "";
    if (const auto whole = framer{}.measure(packed); !whole || *whole == 0)
      throw unwelcome{"it does not speak troupe's node protocol, or only one of the two has cluster.tls"};
    return packed;
  }

private:
  std::string read(std::size_t size) {
    std::string bytes;
    while (bytes.size() < size) {
      const duration left = std::max(std::chrono::ceil<duration>(deadline_ - read_steady_clock()), 1ms);
      if (!socket_.receive(bytes, left, size - bytes.size()) || read_steady_clock() > deadline_ + handshake_time)
        refuse(error_code::unavailable, "the connection ended during the handshake");
    }
    return bytes;
  }

  blocking_socket& socket_;
  instant deadline_ = read_steady_clock() + handshake_time;
};

/// Exchanges versions and random challenges, and gives both, the dialler's first.
std::string exchange_greetings(frames& link, bool dials) {
  const std::string ours = pack_list(magic, protocol_version, secure_random(), secure_random());
  link.send(ours);
  const std::string theirs = link.receive();
  if (value{theirs}.item(0).text() != magic)
    throw unwelcome{"it does not speak troupe's node protocol"};
  if (const std::int64_t version = value{theirs}.item(1).integer(); version != protocol_version)
    throw unwelcome{
        fmt::format("it speaks version {} of the node protocol, and this node version {}", version, protocol_version)};
  return dials ? ours + theirs : theirs + ours;
}

/// The role keeps one end's proof from serving as the other's.
std::string proof_of(std::string_view secret, std::string_view role, const std::string& greetings, value claim) {
  return hmac_sha256(pack(role, blob{greetings}, claim), pack(secret));
}

bool proves(value frame, std::string_view secret, std::string_view role, const std::string& greetings) {
  return same_secret(frame.item(0).text(), proof_of(secret, role, greetings, frame.item(1)));
}

void send_proven(frames& link, std::string_view secret, std::string_view role, const std::string& greetings,
                 const std::string& claim) {
  link.send(pack_list(blob{proof_of(secret, role, greetings, value{claim})}, raw{claim}));
}

} // namespace

void introduce(blocking_socket& socket, std::string_view secret, const introduction& self) {
  frames link{socket};
  const std::string greetings = exchange_greetings(link, true);
  send_proven(link, secret, "dial", greetings,
              pack_list(self.cluster_name, self.cluster_id, self.name, self.peer_address, self.wanted_name, self.why,
                        self.session));
  const std::string verdict = link.receive();
  if (!proves(value{verdict}, secret, "accept", greetings))
    throw unwelcome{"its cluster.secret is not the same"};
  if (const std::string_view objection = value{verdict}.item(1).text(); !objection.empty())
    throw unwelcome{printable(objection)};
}

introduction receive_introduction(blocking_socket& socket, std::string_view secret,
                                  absl::FunctionRef<std::string(const introduction&)> objection) {
  frames link{socket};
  const std::string greetings = exchange_greetings(link, false);
  const std::string frame = link.receive();
  const value claim = value{frame}.item(1);
  const auto text = [&](std::size_t index) { return std::string{claim.item(index).text()}; };
  if (!proves(value{frame}, secret, "dial", greetings)) {
    link.send(pack_list());
    throw unwelcome{fmt::format("it calls itself {}, and its cluster.secret is not the same", in_quotes(text(2)))};
  }
  introduction other{text(0),
                     claim.item(1).natural(),
                     text(2),
                     text(3),
                     text(4),
                     enum_of<introduction::purpose>(claim.item(5)),
                     claim.item(6).natural()};
  const std::string reason = objection(other);
  send_proven(link, secret, "accept", greetings, pack(reason));
  if (!reason.empty())
    throw unwelcome{reason};
  return other;
}

} // namespace troupe
