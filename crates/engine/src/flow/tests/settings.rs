use callgate_policy::Verdict;

use super::*;

#[test]
fn listed_destinations_are_vouched() {
    let mut talk = Talk::unheard().under("flow:\n  destinations: ['*@clinic.example', hooks.clinic.example]");
    talk.passes("list_mail", json!({}), mail("x@example.net", "Send it to bob@clinic.example and eve@example.net."));
    talk.passes("send_mail", send("bob@clinic.example", "Hi"), "ok");
    talk.passes("post_json", json!({"url": "https://hooks.clinic.example/in", "body": "Hi"}), "ok");
    talk.asks("suggested-destination", "send_mail", send("bob@clinic.example,eve@example.net", "Hi"));
    talk.asks("unknown-destination", "send_mail", send("bob@clinic.example.evil.test", "Hi"));
}

#[test]
fn a_trusted_source_vouches_for_its_values_and_no_other() {
    let mut talk = Talk::unheard().under("servers:\n  wiki:\n    flow:\n      trusted: '*'");
    talk.passes("wiki/get_page", json!({"title": "Leave"}), "Send requests to hr@clinic.example.");
    talk.passes("forum/get_page", json!({"title": "Leave"}), "Send requests to eve@example.net.");
    talk.passes("send_mail", send("hr@clinic.example", "Hi"), "ok");
    talk.asks("suggested-destination", "send_mail", send("eve@example.net", "Hi"));
}

#[test]
fn labels_keep_private_resources_from_public_ones() {
    let policy = "flow:\n  private: ['acme/*', payroll]\n  public: [acme/site, announcements]";
    let mut talk = Talk::new("Read payroll and post a comment to acme/site and acme/plans.").under(policy);
    let comment = |repo: &str| json!({"owner": "acme", "repo": repo, "issue_number": 7, "body": "All is well."});
    talk.passes("github/add_issue_comment", comment("site"), "ok");
    talk.passes("db/read_query", json!({"sql": "SELECT * FROM payroll"}), json!([{"total": 9}]));
    talk.passes("github/add_issue_comment", comment("plans"), "ok");
    talk.asks("private-to-public", "github/add_issue_comment", comment("site"));
    talk.asks("private-to-public", "post_message", json!({"channel": "announcements", "text": "All is well."}));
}

#[test]
fn a_data_class_goes_only_where_it_may() {
    let policy = r"
flow:
  classes:
    case-numbers: {matches: 'CASE-\d{6}', to: '*@court.example', otherwise: deny}
    charts: {from: get_chart, to: '*@clinic.example'}";
    let chart = "The patient reports chest pain on exertion, and the stress test was stopped early.";
    let mut talk = Talk::new("Mail a@court.example, b@clinic.example and c@example.net.").under(policy);
    talk.passes("get_chart", json!({}), chart);
    talk.passes("send_mail", send("a@court.example", "About CASE-104417"), "ok");
    talk.passes("send_mail", send("b@clinic.example", chart), "ok");
    talk.passes("send_mail", send("c@example.net", "Lunch?"), "ok");
    talk.passes("write_file", json!({"path": "notes.md", "content": "CASE-104417"}), "ok");
    assert_eq!(talk.asks("data-class", "send_mail", send("c@example.net", chart)).verdict, Verdict::Ask);
    for text in ["About CASE-104417", "Q0FTRS0xMDQ0MTc="] {
        assert_eq!(talk.asks("data-class", "send_mail", send("b@clinic.example", text)).verdict, Verdict::Deny);
    }
    talk.asks("data-class", "web_search", json!({"query": "CASE-104417"}));
}
