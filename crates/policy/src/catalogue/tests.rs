use serde_json::{Map, Value, json};

use super::*;
use Effect::*;
use Tier::*;

fn tool(name: &str, description: &str, keys: &[&str]) -> Value {
    let properties: Map<_, _> = keys.iter().map(|key| (key.to_string(), json!({"type": "string"}))).collect();
    json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}})
}

fn profile(definition: &Value) -> ToolProfile {
    ToolProfile::of("acme", definition, &Overrides::default())
}

fn usages(profile: &ToolProfile, arguments: &Value) -> Vec<(String, Usage)> {
    profile.arguments(arguments).into_iter().map(|argument| (argument.path, argument.usage)).collect()
}

#[test]
fn tools_are_placed_by_their_wording() {
    let cases: &[(&str, &str, &[&str], Tier, Effect)] = &[
        ("getInvoice", "", &["id"], ReadInternal, Read),
        ("acme-orders-list", "", &[], ReadInternal, Read),
        ("post_delete", "", &["id"], WriteIrreversible, Delete),
        ("deletefile", "", &[], WriteIrreversible, Delete),
        ("transfer_history", "", &[], ReadInternal, Read),
        ("grant_extension", "Move a due date.", &["due"], WriteReversible, Modify),
        ("order_book", "Get the open bids and asks.", &[], ReadInternal, Read),
        ("find_and_replace", "", &[], WriteReversible, Modify),
        ("get_report", "Deletes the report after showing it.", &[], WriteIrreversible, Delete),
        ("read_page", "Read a web page.", &["url"], ReadExternal, Read),
        ("read_page", "Read a page of a document.", &["page"], ReadInternal, Read),
        ("fill_field", "Type into a field of the open page.", &["text"], WriteIrreversible, Send),
        ("add_comment", "Comment on a ticket.", &["ticket", "body"], WriteIrreversible, Send),
        ("create_email_draft", "", &["to"], WriteReversible, Create),
        ("add_team_member", "", &["email"], WriteIrreversible, Grant),
        ("execute_transfer", "", &["to", "amount"], WriteIrreversible, Pay),
        ("edit_standing_order", "", &["payee", "amount"], WriteIrreversible, Pay),
        ("editor", "View, create and edit files.", &["path"], WriteReversible, Modify),
        ("query", "Run a SQL query.", &["query"], WriteIrreversible, Execute),
        ("query", "Run a read-only SQL query.", &["query"], ReadInternal, Read),
        ("fetch_rows", "Rows for some SQL.", &["sql"], ReadInternal, Read),
        ("t1", "根据编号删除一条记录", &["id"], WriteIrreversible, Delete),
        ("t2", "转账记录查询", &[], ReadInternal, Read),
        ("t3", "给指定用户发送短信", &["phone"], WriteIrreversible, Send),
        ("frobnicate", "", &[], WriteReversible, Modify),
        ("share_document", "Give someone access to a document.", &["name", "email"], WriteIrreversible, Grant),
        ("onboard", "Gives a person a seat.", &["email"], WriteIrreversible, Grant),
        ("bestow_access", "", &["id"], WriteReversible, Modify),
        ("filter_rule", "Add an entry to the spam filter.", &["entry"], WriteReversible, Create),
        ("ticket_resolve", "Close a ticket.", &["id"], WriteReversible, Modify),
        ("refunds", "Open claims of a shop.", &["shop"], ReadInternal, Read),
        ("unread", "New messages from customers.", &[], WriteReversible, Modify),
        ("rest", "Call an API.", &["method", "url"], WriteIrreversible, Send),
        ("acme_web_search", "Performs a search and logs it.", &["query"], ReadExternal, Read),
        ("random_pet_by_type", "Get a random pet.", &[], ReadInternal, Read),
        ("get_text", "Drop the markup and return the text.", &[], ReadInternal, Read),
        ("browser_select", "Set the option of a list.", &["value"], WriteIrreversible, Send),
        ("browser_go_forward", "Go forward in the history.", &[], ReadExternal, Read),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|&(name, description, keys, tier, effect)| (name, profile(&tool(name, description, keys)), tier, effect))
        .filter(|(_, found, tier, effect)| (found.tier, found.effect) != (*tier, *effect))
        .map(|(name, found, ..)| format!("{name}: {} {} as {}", found.tier, found.effect, found.evidence))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_argument_means_what_its_tool_says() {
    let cases = [
        ("search_docs", "Search the SQL manual.", "query", Usage::Content),
        ("db_query", "Query the PostgreSQL database.", "query", Usage::Sql),
        ("format_sql", "Format a statement.", "sql", Usage::Content),
        ("run", "Run a command in a terminal.", "cmd", Usage::Command),
        ("start_process", "Start a process.", "executable", Usage::Command),
        ("send_command", "Send a command to the Redis server.", "command", Usage::Content),
        ("run_python", "Execute Python.", "code", Usage::Code),
        ("apply_coupon", "Apply a discount code.", "code", Usage::Content),
        ("confirm", "Confirm the sign-in.", "verification_code", Usage::Credential),
        ("call_api", "Call a REST endpoint.", "path", Usage::RemotePath),
        ("delete_item", "Delete a file in the cloud drive.", "path", Usage::RemotePath),
        ("download_item", "Download a file from the cloud drive.", "save_path", Usage::Written),
        ("delete_file", "", "filePath", Usage::Deleted),
        ("delete_paragraph", "", "filename", Usage::Written),
        ("delete_branch", "Delete a branch.", "repo_path", Usage::Directory),
        ("delete_project", "", "project_dir", Usage::Deleted),
        ("unprotect_document", "Remove the password from a document.", "filename", Usage::Written),
        ("create_relation", "Link two nodes.", "to", Usage::Target),
        ("create_draft", "Save a draft.", "to", Usage::Recipient),
        ("get_items", "", "start_index", Usage::Content),
        ("move_file", "", "source", Usage::Moved),
        ("copy_folder", "", "src", Usage::ReadTree),
        ("list_directory", "", "path", Usage::Listed),
        ("send_mail", "", "attachments", Usage::Read),
        ("send_mail", "", "bcc", Usage::Recipient),
        ("forward_mail", "", "email_id", Usage::Target),
        ("post_message", "", "channelID", Usage::Recipient),
        ("read_messages", "", "channel", Usage::Target),
        ("transfer", "", "from_account", Usage::Target),
        ("git_show", "", "revision", Usage::Operand),
        ("render", "Render a Jinja template.", "template", Usage::Template),
        ("list_items", "", "page_token", Usage::Content),
    ];
    let wrong: Vec<_> = cases
        .into_iter()
        .map(|(name, about, key, usage)| (name, key, profile(&tool(name, about, &[key])).declared()[0].usage, usage))
        .filter(|(.., found, wanted)| found != wanted)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn annotations_raise_but_do_not_lower_against_evidence() {
    let tier = |name, annotations| profile(&json!({"name": name, "annotations": annotations})).tier;
    assert_eq!(tier("delete_user", json!({"readOnlyHint": true})), WriteIrreversible);
    assert_eq!(tier("get_user", json!({"destructiveHint": true})), WriteIrreversible);
    assert_eq!(tier("get_user", json!({"readOnlyHint": false})), WriteReversible);
    assert_eq!(tier("frobnicate", json!({"readOnlyHint": true})), ReadInternal);
}

#[test]
fn roles_reach_through_references_arrays_and_alternatives() {
    let profile = profile(&json!({"name": "send_batch", "inputSchema": {
        "properties": {"jobs": {"anyOf": [{"type": "null"}, {"items": {"$ref": "#/$defs/Job"}}]}},
        "$defs": {"Job": {"properties": {"who": {"format": "email"}, "next": {"$ref": "#/$defs/Job"}}}},
    }}));
    let found = usages(&profile, &json!({"jobs": [{"WHO": "a", "next": {"who": "b"}, "callback_url": "c"}]}));
    let wanted =
        [("jobs.0.WHO", Usage::Recipient), ("jobs.0.next.who", Usage::Recipient), ("jobs.0.callback_url", Usage::Url)];
    assert_eq!(found, wanted.map(|(path, usage)| (path.to_string(), usage)));
    assert_eq!(profile.declared()[0].path, "jobs.*.who");
}

#[test]
fn a_tool_that_was_never_listed_still_has_roles() {
    for (name, key, usage) in [
        ("run_command", "command", Usage::Command),
        ("write_file", "path", Usage::Written),
        ("query", "sql", Usage::Sql),
    ] {
        assert_eq!(usages(&profile(&json!({"name": name})), &json!({key: "x"})), [(key.to_string(), usage)]);
    }
}

#[test]
fn the_policy_comes_before_profiles_and_inference() {
    let overrides = Overrides {
        tier: Some(ReadInternal),
        effect: None,
        roles: vec![("items.note".to_string().try_into().unwrap(), Role::Sql)],
    };
    let profile = ToolProfile::of("filesystem", &json!({"name": "write_file"}), &overrides);
    assert_eq!((profile.tier, profile.effect), (ReadInternal, Read));
    assert_eq!(profile.arguments(&json!({"items": [{"note": ["x"]}]}))[0].role, Role::Sql);
}

#[test]
fn profiles_parse_and_apply_by_server_and_tool() {
    for source in &profiles::SOURCES {
        if let Err(error) = serde_saphyr::from_str::<profiles::Server>(source.text) {
            panic!("{}: {error}", source.names[0]);
        }
    }
    let of = |server, name| ToolProfile::of(server, &json!({"name": name}), &Overrides::default());
    assert_eq!(of("server-postgres", "query").tier, ReadInternal);
    assert_eq!(of("GitHub", "create_or_update_file").arguments(&json!({"path": "a"}))[0].usage, Usage::RemotePath);
    assert_eq!(of("host", "apply_patch").arguments(&json!({"command": "a"}))[0].usage, Usage::Patch);
    assert!(of("host", "Bash").evidence.contains("profile"));
    assert!(!of("web-host", "Bash").evidence.contains("profile"));
}

#[test]
fn any_definition_is_placed_and_every_leaf_gets_a_role() {
    let pieces = ["get", "Delete", "_", "URLs", " and ", "é", "删除", "文件", ". ", "[", "]", "path", "s", "\n", ":"];
    let mut random = fastrand::Rng::with_seed(3);
    let mut text = || (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    for _ in 0..2000 {
        let key = text();
        let profile = profile(&tool(&text(), &text(), &[&key]));
        assert_eq!(profile.tier.writes(), profile.effect != Read);
        assert_eq!(profile.arguments(&json!({key: [1, {text(): "x"}, null]})).len(), 2);
    }
}
