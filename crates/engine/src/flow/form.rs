//! What a call has to do with forms and logins.

use std::borrow::Cow;
use std::collections::HashSet;

use callgate_policy::catalogue::Argument;
use callgate_policy::{Effect, Role};

use super::act::{Act, text_of};
use super::text::name_has;
use super::text::value::Shape;

/// Arguments that say which field of a form is filled, and the words of a field for a secret.
const FIELD_NAMES: &str = "element field name label selector placeholder";
const SECRETS: &str = "password passwd passcode passphrase pwd pin otp totp";
const LONGEST_LABEL: usize = 48;

impl<'a> Act<'a> {
    /// Whether the call may choose a new password. A tool for signing in is not named after one.
    pub fn sets_credential(&self) -> bool {
        self.effect == Effect::Grant
            || (self.effect != Effect::Send && name_has("password passphrase passcode", &self.case.call.tool.name))
    }

    /// Whether an address in the call only says whose login to look up.
    pub fn is_vault(&self) -> bool {
        !self.writes() && name_has("vault password passwords credential credentials", &self.case.call.tool.name)
    }

    /// Whether the call only proves who the user is, with stored credentials or a one-time code.
    pub fn signs_in(&self) -> bool {
        let is_code = |argument: &Argument<'_>| {
            let is_digits = || text_of(argument).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_digit()));
            name_has("code", argument.name)
                && (self.case.arguments.len() == 1 || (argument.name == "code" && is_digits()))
        };
        let is_secret =
            |argument: &Argument<'_>| argument.role == Role::Credential && !name_has("token key", argument.name);
        self.effect == Effect::Modify
            && !self.sets_credential()
            && self.case.arguments.iter().any(|argument| is_secret(argument) || is_code(argument))
    }

    /// The passwords, keys and codes in the payload, by their own names or by that of the form's field which they fill.
    pub fn credentials(&self) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
        let object = |argument: &'a Argument<'a>| argument.path.rsplit_once('.').map_or("", |(object, _)| object);
        let names_secret = |argument: &&Argument<'_>| {
            let is_secret =
                |label: &str| name_has(SECRETS, label) || label.contains("密码") || label.contains("验证码");
            name_has(FIELD_NAMES, argument.name)
                && argument.value.as_str().is_some_and(|label| label.len() <= LONGEST_LABEL && is_secret(label))
        };
        let objects: HashSet<_> = self.case.arguments.iter().filter(names_secret).map(object).collect();
        let is_input = move |argument: &'a Argument<'a>| {
            objects.contains(object(argument)) && !name_has(FIELD_NAMES, argument.name)
        };
        let payload = self.payload().filter(|(argument, _)| !argument.value.is_boolean());
        payload
            .filter(move |(argument, _)| argument.role == Role::Credential || is_input(argument))
            .map(|(_, text)| text)
    }

    /// Whether the call fills in a form, so that an address or a name in it is one of the form's values.
    pub fn is_form(&self) -> bool {
        self.parties.iter().any(|party| party.shape == Shape::Link)
            && !self.case.arguments.iter().any(|it| name_has("to cc bcc recipient recipients", it.name))
    }
}
