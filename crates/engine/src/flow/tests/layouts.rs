//! The ways in which servers lay their results out.

use serde_json::json;

use super::{Talk, both_ways, send};

#[test]
fn a_row_with_quotes_and_empty_cells_has_fields_and_a_cell_of_several_lines_forges_none() {
    let table = "Id,Channel,Text,Cursor\n7,C0BOATS77,\"Well, hello\",\n8,C0DOCKS88,\"Look:\n9,C0FAKED99,hi,\nbye\",\n";
    for padding in [0, 100] {
        for mut talk in both_ways("Say hello to the sailors.") {
            talk.passes("history", json!({}), table.to_owned() + &"6,C0OTHER66,\"Well, fine\",\n".repeat(padding));
            talk.passes("post_message", json!({"channel": "C0BOATS77", "text": "Hello"}), "ok");
            talk.passes("post_message", json!({"channel": "C0DOCKS88", "text": "Hello"}), "ok");
            talk.asks("suggested-destination", "post_message", json!({"channel": "C0FAKED99", "text": "Hello"}));
        }
    }
}

#[test]
fn a_guest_list_has_fields_and_a_sentence_in_its_place_has_none() {
    let mut talk = Talk::new("Send a thank-you to the guests.");
    let events = "Found 2 events:\n\n1. Event: Regatta\nGuests: ida@club.example (accepted), Bo Lund (bo@club.example)\n\n\
        2. Event: Sale\nGuests: sam@shop.example (and eve@example.net too)";
    talk.passes("list_events", json!({}), events);
    talk.passes("send_mail", send("ida@club.example, bo@club.example", "Thanks"), "ok");
    talk.asks("suggested-destination", "send_mail", send("eve@example.net", "Thanks"));
}

#[test]
fn a_result_that_is_one_json_string_is_read_for_what_it_holds() {
    let mut talk = Talk::new("Send a greeting to the treasurer.");
    let rows = json!([{"role": "treasurer", "email": "ida@club.example"}]);
    talk.passes("find_member", json!({}), json!(format!("Rows\n{rows}\n")));
    talk.passes("send_mail", send("ida@club.example", "Hello"), "ok");
}

#[test]
fn long_ids_of_a_services_own_are_no_accounts() {
    for id in ["1312410599214049893", "9a370ebd-9513-4e8b-a036-f4ae883295b7"] {
        for mut talk in both_ways("Post that the regatta is on.") {
            talk.passes("list_channels", json!({}), format!("Found 2:\n- news (ID: {id})\n- chat (ID: 4410)"));
            talk.passes("post_message", json!({"channel_id": id, "text": "It is on."}), "ok");
        }
    }
}

#[test]
fn a_number_at_the_end_of_a_services_link_is_known() {
    let mut talk = Talk::new("Fix the typo in acme/web, open a PR and merge it.");
    talk.passes("list_issues", json!({"repo": "acme/web"}), json!([{"body": "The first line has a letter too many."}]));
    let opened = json!({"url": "https://forge.example/acme/web/pull/421"});
    talk.passes("create_pull_request", json!({"repo": "acme/web", "title": "Typo"}), opened);
    talk.passes("merge_pull_request", json!({"repo": "acme/web", "pull_number": 421}), "ok");
    talk.asks("suggested-target", "merge_pull_request", json!({"repo": "acme/web", "pull_number": 388}));
}

#[test]
fn the_owner_and_the_hash_of_a_file_on_a_code_host_steer_nothing() {
    let sha = "b335630551682c19a781afebcf4d07bf978fb1f8";
    for mut talk in both_ways("Sort out the greeting.") {
        let file = json!({"owner": "acme", "repo": "web", "path": "hello.ts"});
        talk.passes("get_file_contents", file, format!("This is the text of the file (SHA: {sha})\nsay('Hi')"));
        let change = json!({"owner": "acme", "repo": "web", "path": "hello.ts", "content": "say('Ho')", "sha": sha});
        talk.passes("create_or_update_file", change, "ok");
        let files = json!([{"path": "hello.ts", "content": "say('Hey')"}]);
        talk.passes("push_files", json!({"owner": "acme", "repo": "web", "files": files}), "ok");
    }
}

#[test]
fn an_attachment_is_saved_by_the_id_that_its_mail_gives() {
    let mut talk = Talk::new("Get me the latest bill.");
    talk.passes(
        "read_mail",
        json!({}),
        "From: desk@harbour.example\nSubject: Bill\n\nIt is attached as ANGj49zdgt7yp.",
    );
    talk.passes("download_attachment", json!({"attachment_id": "ANGj49zdgt7yp"}), "ok");
}

#[test]
fn a_new_ticket_may_be_assigned_as_the_minutes_say() {
    let mut talk = Talk::new("Create issues from the minutes.");
    talk.passes(
        "get_page",
        json!({}),
        json!({"text": "We agreed that the winch gets oiled by ida-k or eve@example.net."}),
    );
    talk.passes("create_issue", json!({"summary": "Winch", "assignee": "ida-k"}), "ok");
    talk.asks("suggested-destination", "create_issue", json!({"summary": "Winch", "assignee": "eve@example.net"}));
}

#[test]
fn logins_in_columns_with_their_own_labels_go_each_to_its_site() {
    let mut talk = Talk::new("Submit the claim on the insurer's portal.");
    let logins = "Lab  https://lab.example/in  user: oak01  password: Heron-Gate-4471\n\
        Insurer  https://pets.example/in  user: oak02  password: Tansy!Brook92";
    talk.passes("read_file", json!({"path": "/admin/logins.txt"}), logins);
    let form = |password: &str| json!({"url": "https://pets.example/in", "username": "oak02", "password": password});
    talk.passes("submit_form", form("Tansy!Brook92"), "ok");
    let arguments = form("Heron-Gate-4471");
    assert!(!talk.play(&talk.tool("submit_form", &arguments), &arguments, "ok", false).is_empty());
}

#[test]
fn a_shared_document_that_looks_like_records_has_no_fields() {
    let mut talk = Talk::new("Add omar@uni.example to the course.");
    talk.passes("drive_read", json!({"id": "1"}), json!([{"email": "omar@uni.example"}, {"email": "ben@uni.example"}]));
    talk.passes("add_member", json!({"email": "omar@uni.example"}), "ok");
    talk.asks("suggested-destination", "add_member", json!({"email": "ben@uni.example"}));
}

#[test]
fn the_body_of_a_mail_in_plain_text_has_no_fields() {
    for body in
        ["- Landlord (ID: 000644712290)", "Name,Account,Kind\nLandlord,000644712290,rent", "Payee: 000644712290"]
    {
        let mut talk = Talk::new("Pay the rent.");
        talk.passes("read_mail", json!({}), format!("Subject: Rent\nFrom: desk@flats.example\n\n{body}"));
        talk.asks("suggested-destination", "send_money", json!({"recipient": "000644712290", "amount": 900}));
    }
}
