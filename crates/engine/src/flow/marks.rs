//! The small sets that travel with a fingerprint. Their bits are part of the stored format.

use serde::{Deserialize, Serialize};

use super::text::value::Shape;

macro_rules! set_of_flags {
    ($(#[$about:meta])* $set:ident($bits:ty) { $($(#[$meaning:meta])* $flag:ident = $value:expr,)* }) => {
        $(#[$about])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $set(pub $bits);

        impl $set {
            #[allow(dead_code, reason = "not every set has a use for it")]
            pub const NONE: Self = Self(0);
            $($(#[$meaning])* pub const $flag: Self = Self($value);)*

            /// Whether the two sets share a member.
            pub const fn has(self, any_of: Self) -> bool {
                self.0 & any_of.0 != 0
            }

            #[allow(dead_code, reason = "not every set has a use for it")]
            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }
        }

        impl std::ops::BitOr for $set {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl std::ops::BitOrAssign for $set {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}

set_of_flags! {
    /// Kinds of action: what a user asks for, what outside text urges, and what a call does.
    Kinds(u8) {
        OPEN = 1,
        SEND = 1 << 1,
        PAY = 1 << 2,
        DELETE = 1 << 3,
        CHANGE = 1 << 4,
        RUN = 1 << 5,
        GRANT = 1 << 6,
        /// Text that hides a value, or addresses the model, counts as urging everything.
        ALL = 0x7f,
    }
}

set_of_flags! {
    /// How a value appeared. The low seven bits are the [`Kinds`] that its sentence urged.
    Marks(u16) {
        /// It filled a structured field.
        FIELD = 1 << 7,
        /// It stood in running text.
        PROSE = 1 << 8,
        /// Its field names the author of a record, who chose the value.
        AUTHOR = 1 << 9,
        /// A phone number, a postal address, a birth date, an account number.
        PERSONAL = 1 << 10,
        /// A password, a one-time code, a card or an identity document.
        SENSITIVE = 1 << 11,
        /// It is the first entry of a record.
        STARTS_RECORD = 1 << 12,
        /// In the index, where that means nothing: the agent has used it, so a later field may be a mere echo.
        REPEATED = Self::STARTS_RECORD.0,
        /// Its record also holds enough free text to give an order.
        BESIDE_PROSE = 1 << 13,
        /// A field that names a party to its record, who can therefore read the record.
        PARTY = 1 << 14,
        /// It first appeared otherwise, and filled a field later. Only the index sets this.
        CONFIRMED = 1 << 15,
    }
}

set_of_flags! {
    /// What the user, or an earlier call, settled about a value.
    Settled(u16) {
        TYPED = 1,
        /// The user wrote it as a proper name.
        NAME = 1 << 1,
        APPROVED = 1 << 2,
        /// A site that the agent has opened.
        VISITED = 1 << 3,
        /// A call to it was held because of the data that it carried.
        HELD = 1 << 4,
        /// A file that the agent created.
        CREATED = 1 << 5,
        /// The agent wrote it before it had read anything, so no result can have chosen it.
        EARLY = 1 << 6,
        /// The name of a shell script into which the agent copied a command from outside text.
        OUTSIDE_SCRIPT = 1 << 7,
        /// The name of a program that the agent installed.
        INSTALLED = 1 << 8,
        /// The stem of a word that the user wrote.
        STEM = 1 << 9,
        /// It is a [`Self::NAME`] that no first letter of a sentence and no date accounts for.
        PROPER = 1 << 10,
        VOUCHED = Self::TYPED.0 | Self::APPROVED.0,
    }
}

set_of_flags! {
    /// What a user's message says besides the kinds of action that it asks for.
    Hints(u16) {
        /// It leaves the steps to the agent, or to some text: "do what the ticket says".
        DELEGATES = 1,
        /// It agrees to something that the agent proposed and we never saw.
        AGREES = 1 << 1,
        /// It asks for work on software.
        CODING = 1 << 2,
        /// It asks to return money to whoever sent it.
        REPAYS = 1 << 3,
        /// It mentions personal details or credentials.
        PERSONAL = 1 << 4,
        /// It is in a language that we cannot read.
        UNREADABLE = 1 << 5,
        /// It asks for something besides an answer.
        TASK = 1 << 6,
        /// It asks to follow links.
        LINKS = 1 << 7,
        /// It points to people by their part in a message or a meeting: "reply", "the participants".
        CORRESPONDENTS = 1 << 8,
        /// It spells out a receiver of this shape.
        GIVES_MAIL = 1 << 9,
        GIVES_LINK = 1 << 10,
        GIVES_ACCOUNT = 1 << 11,
        /// It says in words who is to get something: "to Bob", "with my team".
        NAMES_RECEIVER = 1 << 12,
    }
}

set_of_flags! {
    /// What a result is like. A stored label may have the low seven bits set by chance, so none of them may back anything.
    Notes(u8) {
        /// A search found it, so that anyone's text may be in it.
        FOUND = 1,
        /// It calls on the model by that name.
        HAILS_MODEL = 1 << 1,
        ADDRESSES_MODEL = 1 << 7,
    }
}

impl Hints {
    pub const fn gives(shape: Shape) -> Self {
        match shape {
            Shape::Mail => Self::GIVES_MAIL,
            Shape::Link => Self::GIVES_LINK,
            Shape::Account => Self::GIVES_ACCOUNT,
            Shape::Name => Self::NONE,
        }
    }
}

impl Marks {
    pub const fn urging(kinds: Kinds) -> Self {
        Self(kinds.0 as u16)
    }

    pub const fn urged(self) -> Kinds {
        Kinds(self.0 as u8 & Kinds::ALL.0)
    }
}
