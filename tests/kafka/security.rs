//! TLS, mutual TLS, SASL and ACLs, on a broker that asks for them.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use crate::broker::{Broker, free_ports};
use crate::replica::Replica;
use crate::site::{SUMS, Site};
use crate::support::{finish, root};

const PASSWORD: &str = "correct-horse";

/// Its plain listener is the tests' own way in.
struct Secured {
    broker: Broker,
    tls: u16,
    mutual_tls: u16,
    sasl: u16,
}

fn shell(folder: &Path, script: &str) {
    let mut command = Command::new("bash");
    command.args(["-ec", script]).current_dir(folder);
    finish(command, b"").assert_says(0, &[]);
}

static SECURED: LazyLock<Secured> = LazyLock::new(|| {
    let [port, tls, mutual_tls, sasl] = [(); 4].map(|()| free_ports());
    let (folder, module) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("secured"), "org.apache.kafka.common.security");
    let properties = format!(
        "listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{},TLS://127.0.0.1:{tls},MUTUAL://127.0.0.1:{mutual_tls},SASL://127.0.0.1:{sasl}
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL
         ssl.keystore.type=PEM
         ssl.keystore.location={1}/broker.pem
         ssl.truststore.type=PEM
         ssl.truststore.location={1}/client.crt
         listener.name.mutual.ssl.client.auth=required
         sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
         listener.name.sasl.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_admin=\"{PASSWORD}\" user_limited=\"{PASSWORD}\";
         listener.name.sasl.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;
         listener.name.sasl.oauthbearer.sasl.jaas.config={module}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"admin\";
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
         create.topic.policy.class.name=HostedPolicy
         super.users=User:ANONYMOUS;User:admin;User:CN=client",
        port + 1,
        folder.display(),
    );
    let mut broker = Broker::new("secured", port, properties.lines().map(|line| line.trim().to_owned()).collect());
    let certificates = "for name in broker client; do openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=$name \
                        -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.crt; done; cat broker.key broker.crt > broker.pem";
    shell(&folder, &format!("{certificates}; echo {PASSWORD} > password"));
    let compile = format!(
        "javac -cp \"$(scripts/kafka.sh install)/*\" -d '{}/plugins' tests/kafka/HostedPolicy.java",
        folder.display()
    );
    shell(root(), &compile);
    broker.start();
    broker.kafka().wait_until_up();
    Secured { broker, tls, mutual_tls, sasl }
});

/// Runs one of Kafka's own command-line tools.
fn tool(class: &str, arguments: &str) {
    let port = SECURED.broker.port;
    let jars = "\"$(scripts/kafka.sh install)/*\"";
    shell(root(), &format!("java -cp {jars} {class} --bootstrap-server 127.0.0.1:{port} {arguments}"));
}

/// A job that connects to `port`. `$files` is the folder of the certificates.
fn secured(name: &str, port: u16, properties: &str) -> Site {
    let mut site = Site::on(SECURED.broker.kafka(), name, 2, "");
    let files = SECURED.broker.folder.display().to_string();
    site.properties = format!("ssl.ca.location: '$files/broker.crt', {properties}").replace("$files", &files);
    site.define(SUMS);
    let connection = format!(":{port}', property_files: {{sasl.password: '{files}/password'}}");
    site.folder
        .write("jobs.yaml", site.folder.read("jobs.yaml").replace(&format!(":{}'", SECURED.broker.port), &connection));
    site.produce_numbered(0..100);
    site
}

fn assert_works(site: &Site) {
    let mut command = site.folder.command("run jobs.yaml --exit-at-end");
    command.env("WEIRSTAT_LOG", "debug");
    let ran = Replica::start(command).exited();
    ran.assert_says(0, &[]);
    assert!(!ran.stderr.contains(PASSWORD));
    site.assert_sums(100);
}

fn login(mechanism: &str, user: &str) -> String {
    format!("security.protocol: SASL_SSL, sasl.mechanism: {mechanism}, sasl.username: {user}")
}

#[test]
fn tls_and_mutual_tls() {
    assert_works(&secured("tls", SECURED.tls, "security.protocol: SSL"));
    let identity =
        "security.protocol: SSL, ssl.certificate.location: '$files/client.crt', ssl.key.location: '$files/client.key'";
    assert_works(&secured("mutual", SECURED.mutual_tls, identity));
    secured("no-identity", SECURED.mutual_tls, "security.protocol: SSL").start().wait_for_log("certificate");
    secured("no-tls", SECURED.tls, "").start().wait_for_log("`security.protocol`");
}

#[test]
fn plain_and_scram() {
    assert_works(&secured("plain", SECURED.sasl, &login("PLAIN", "admin")));
    tool(
        "org.apache.kafka.tools.ConfigCommand",
        &format!("--alter --entity-type users --entity-name admin --add-config 'SCRAM-SHA-512=[password={PASSWORD}]'"),
    );
    assert_works(&secured("scram", SECURED.sasl, &login("SCRAM-SHA-512", "admin")));
}

#[test]
fn a_wrong_password_says_so_without_repeating_it() {
    let site = secured("wrong", SECURED.sasl, &login("PLAIN", "admin"));
    site.folder.write("password", "battery-staple");
    let mut command = site.folder.command("run jobs.yaml");
    command.env("WEIRSTAT_KAFKA__PROPERTY_FILES__SASL_PASSWORD", "password");
    let replica = Replica::start(command);
    replica.wait_for_log("refused the login");
    assert!(replica.log().contains("Invalid username or password") && !replica.log().contains("battery-staple"));
}

/// The broker takes unsigned tokens here, so this shows that a token is fetched and presented, not that it is verified.
#[test]
fn oidc() {
    let issuer = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/token", issuer.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in issuer.incoming().flatten() {
            let mut request = Vec::<u8>::new();
            while !request.windows(18).any(|part| part == b"client_credentials") {
                let mut more = [0; 1024];
                let count = stream.read(&mut more).unwrap();
                assert!(count > 0);
                request.extend(&more[..count]);
            }
            let now = weirstat_record::time::now() / 1_000_000_000;
            let parts = [json!({ "alg": "none" }), json!({ "sub": "admin", "iat": now - 5, "exp": now + 3600 })];
            let [header, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
            let body = json!({ "access_token": format!("{header}.{claims}.") }).to_string();
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    let oidc = format!(
        "sasl.oauthbearer.method: oidc, sasl.oauthbearer.client.id: id, sasl.oauthbearer.client.secret: {PASSWORD}"
    );
    assert_works(&secured(
        "oidc",
        SECURED.sasl,
        &format!("{}, {oidc}, sasl.oauthbearer.token.endpoint.url: '{url}'", login("OAUTHBEARER", "x")),
    ));
}

#[test]
fn the_acls_that_check_prints_are_enough_and_a_missing_one_is_named() {
    let site = secured("acls", SECURED.sasl, &login("PLAIN", "limited"));
    let printed = site.folder.run("check jobs.yaml").stdout;
    let mut resources_by_grant = BTreeMap::<_, String>::new();
    for (resource, operations) in
        printed.split("ACLs").nth(1).unwrap().lines().filter_map(|line| line.trim().split_once(": "))
    {
        let pattern = if resource.ends_with('*') { "prefixed" } else { "literal" };
        let kind = resource.split(' ').next().unwrap();
        *resources_by_grant.entry((kind != "topic", kind, operations, pattern)).or_default() +=
            &format!(" --{}", resource.trim_end_matches('*'));
    }
    let mut last_kind = "";
    for ((_, kind, operations, pattern), resources) in resources_by_grant {
        if std::mem::replace(&mut last_kind, kind) != kind {
            site.try_to_end().assert_says(1, &["An ACL is missing"]);
        }
        let operations = operations.replace(", ", " --operation ");
        let grant = format!(
            "--add --allow-principal User:limited --operation {operations} --resource-pattern-type {pattern}{resources}"
        );
        tool("org.apache.kafka.tools.AclCommand", &grant);
    }
    assert_works(&site);
    site.folder.run("reset jobs.yaml --job j --yes").assert_says(0, &["is reset"]);
}

#[test]
fn a_cluster_that_refuses_most_topic_settings_still_serves() {
    assert_works(&secured("hosted", SECURED.tls, "security.protocol: SSL"));
}
