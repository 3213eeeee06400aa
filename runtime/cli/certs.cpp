// `troupe certs`.

#include "runtime/cli/wiring.hpp"
#include "runtime/net/random.hpp"
#include "runtime/store/data_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace troupe {
namespace {

namespace fs = std::filesystem;

using key_pair = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using pem_file = std::unique_ptr<BIO, decltype(&BIO_free)>;

struct holder {
  key_pair key;
  certificate proof;
};

void require(bool has_worked, std::string_view what, const fs::path& file) {
  if (!has_worked)
    refuse(error_code::unavailable, "cannot {} {}", what, printable(file.string()));
}

/// Replaces the file in one step, since a node may be reading it.
void write_pem(const fs::path& file, mode_t mode, absl::FunctionRef<int(BIO*)> write) {
  const fs::path draft = file.string() + ".new";
  fs::create_directories(fs::absolute(file).parent_path());
  fs::remove(draft);
  const descriptor opened{open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  require(opened && write(pem_file{BIO_new_fd(opened.get(), BIO_NOCLOSE), BIO_free}.get()) == 1, "write", file);
  sync_path(draft);
  fs::rename(draft, file);
}

void save(const holder& made, const fs::path& proof_file, const fs::path& key_file) {
  write_pem(key_file, 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  write_pem(proof_file, 0644, [&](BIO* out) { return PEM_write_bio_X509(out, made.proof.get()); });
}

void add_names(X509* proof, const std::set<std::string>& names) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> all{GENERAL_NAMES_new(), GENERAL_NAMES_free};
  for (const std::string& name : names) {
    GENERAL_NAME* address = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_IPADD, name.c_str(), 0);
    sk_GENERAL_NAME_push(all.get(), address != nullptr
                                        ? address
                                        : a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_DNS, name.c_str(), 0));
  }
  X509_add1_ext_i2d(proof, NID_subject_alt_name, all.get(), 0, 0);
}

/// With no `issuer`, it is an authority.
holder issue(const std::string& name, const std::set<std::string>& names, int days, const holder* issuer) {
  holder made{{EVP_EC_gen("P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  X509* proof = made.proof.get();
  const holder& signer = issuer != nullptr ? *issuer : made;
  X509_set_version(proof, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(proof), secure_random());
  // For machines whose clocks are behind.
  X509_time_adj_ex(X509_getm_notBefore(proof), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(proof), days, 0, nullptr);
  if (X509_NAME_add_entry_by_NID(X509_get_subject_name(proof), NID_commonName, MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) != 1)
    throw bad_usage{fmt::format("{} is too long a name for a certificate", in_quotes(name))};
  X509_set_issuer_name(proof, X509_get_subject_name(signer.proof.get()));
  X509_set_pubkey(proof, made.key.get());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.proof.get(), proof, nullptr, nullptr, 0);
  for (const auto& [id, content] :
       {std::pair{NID_basic_constraints, issuer != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, issuer != nullptr ? "critical,digitalSignature" : "critical,keyCertSign"},
        {NID_ext_key_usage, "serverAuth,clientAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"}})
    X509_add_ext(proof,
                 std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)>{
                     X509V3_EXT_conf_nid(nullptr, &context, id, content), X509_EXTENSION_free}
                     .get(),
                 -1);
  if (!names.empty())
    add_names(proof, names);
  if (X509_sign(proof, signer.key.get(), EVP_sha256()) <= 0)
    refuse(error_code::unavailable, "OpenSSL cannot sign the certificate of {}", in_quotes(name));
  return made;
}

holder authority_in(const fs::path& file) {
  const fs::path key_file = fs::path{file}.replace_extension(".key");
  if (!fs::exists(file)) {
    holder made = issue(fmt::format("troupe authority {:08x}", secure_random() >> 32U), {}, 10 * 365, nullptr);
    save(made, file, key_file);
    fmt::print("made the authority {}; keep {} away from the nodes\n", printable(file.string()),
               printable(key_file.string()));
    return made;
  }
  const auto opened = [](const fs::path& path) { return pem_file{BIO_new_file(path.c_str(), "r"), BIO_free}; };
  holder found{{PEM_read_bio_PrivateKey(opened(key_file).get(), nullptr, nullptr, nullptr), EVP_PKEY_free},
               {PEM_read_bio_X509(opened(file).get(), nullptr, nullptr, nullptr), X509_free}};
  require(found.proof != nullptr, "read the authority in", file);
  require(found.key && X509_check_private_key(found.proof.get(), found.key.get()) == 1,
          "sign without the authority's key in", key_file);
  return found;
}

std::set<std::string> names_of(const node_settings& subject, const std::vector<std::string>& more) {
  std::set<std::string> names{more.begin(), more.end()};
  names.insert({"localhost", "127.0.0.1", "::1"});
  if (std::ranges::all_of(subject.name, [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '.';
      }))
    names.insert(subject.name);
  for (const std::optional<endpoint>& door : {std::optional{subject.client}, subject.peer, subject.http})
    if (door && !door->is_wildcard())
      names.insert(door->host);
  return names;
}

} // namespace

exit_status run_certs(const certs_options& options) {
  const cluster_file file = load_cluster_file(options.file);
  if (!file.nodes.front().tls)
    throw bad_usage{
        fmt::format("{}: add `tls: certs` to cluster, which says where the files go", printable(options.file))};
  if (std::ranges::count(options.hosts, "") > 0)
    throw bad_usage{"--host: is empty"};
  for (const node_settings& each : file.nodes) {
    if (&each != file.nodes.data() && each.tls->cert == file.nodes.front().tls->cert)
      throw bad_usage{"cluster.tls: each node needs files of its own; put {node} in their names"};
    if (fs::exists(each.tls->cert) && !options.renews) {
      fmt::print("kept {}; --renew replaces it\n", printable(each.tls->cert));
      continue;
    }
    const holder authority = authority_in(each.tls->ca);
    const std::set<std::string> names = names_of(each, options.hosts);
    save(issue(each.name, names, options.days, &authority), each.tls->cert, each.tls->key);
    fmt::print("made {} for {}\n", printable(each.tls->cert), printable(fmt::format("{}", fmt::join(names, ", "))));
  }
  return exit_status::done;
}

} // namespace troupe
