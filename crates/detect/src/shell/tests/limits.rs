//! Hostile and random input.

use super::AROUND;
use crate::shell::{Analysis, Danger, analyse, analyse_code, analyse_words};

fn is_refused(analysis: &Analysis) -> bool {
    analysis.hazards.iter().any(|hazard| hazard.danger == Danger::TooComplex)
}

#[test]
fn nesting_is_followed_to_the_limit_and_refused_past_it() {
    let shapes = [
        ("echo $(", ")"),
        ("( ", " )"),
        ("{ ", "; }"),
        ("if a; then ", "; fi"),
        ("nice ", ""),
        ("eval ", ""),
        ("cat <(", ")"),
        ("xargs ", ""),
    ];
    for (open, close) in shapes {
        let nested = |depth: usize| analyse(&format!("{}reboot{}", open.repeat(depth), close.repeat(depth)), &AROUND);
        assert_eq!(
            nested(60).hazards.iter().map(|hazard| hazard.danger).collect::<Vec<_>>(),
            [Danger::Shutdown],
            "{open}"
        );
        assert!(is_refused(&nested(3000)), "{open}");
    }
    for opener in ["${a:-", "\"$(", "a=(", "$((", "@($("] {
        assert!(is_refused(&analyse(&opener.repeat(3000), &AROUND)), "{opener}");
    }
}

#[test]
fn expansions_that_multiply_are_refused() {
    let doubling: String = (0..60).map(|level| format!("f{level}() {{ f{0}; f{0}; }}; ", level + 1)).collect();
    let loops = format!("{}ls{}", "for a in 1 2 3 4; do ".repeat(40), "; done".repeat(40));
    for command in
        [format!("echo {}", "{a,b}".repeat(60)), format!("a=x; {}", "a=$a$a; ".repeat(60)), doubling + "f0", loops]
    {
        assert!(is_refused(&analyse(&command, &AROUND)), "{command}");
    }
}

#[test]
fn long_commands_are_read_to_their_end() {
    let document = format!("cat > f <<EOF\n{}EOF\n", "it's a (line) of $text\n".repeat(20_000));
    for start in [
        document,
        "echo one more line of the file >> f\n".repeat(2000),
        "ls -l && ".repeat(2000),
        "ls | ".repeat(2000),
        "(ls); ".repeat(2000),
    ] {
        let dangers: Vec<_> =
            analyse(&(start + "reboot"), &AROUND).hazards.iter().map(|hazard| hazard.danger).collect();
        assert_eq!(dangers, [Danger::Shutdown]);
    }
}

#[test]
fn random_input_never_panics() {
    let syntax = r#"' " ` \ $ $( ${ $(( ( ) (( )) { } [[ ]] [ ] < > << <<- <<< <( >( | & && ; ;; # ~ * = , .. : / - -- % @ ! é 世 $' \x a=
        a $a EOF if then fi for in do done case esac function 1 -c -e -i -o -I -x {} -exec -name open( exec( system( . 0"#;
    let programs = "sh eval echo printf find xargs sed awk tar curl git python perl node ssh docker cd read set env sudo rm cp base64 \
        tmux expect psql npx pip chmod nc scp alias callgate fd zip pwsh dd kill socat xxd";
    let mut pieces: Vec<_> = syntax.split_whitespace().collect();
    pieces.extend(["\n", "\u{fdd0}", "\u{fde2}", "\\ufdd1", "\r", "\0"]);
    let programs: Vec<_> = programs.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..10_000 {
        let mut command = format!("{} ", programs[random.usize(..programs.len())]);
        for _ in 0..random.usize(..14) {
            let from = if random.u8(..6) == 0 { &programs } else { &pieces };
            command.extend([from[random.usize(..from.len())], if random.bool() { " " } else { "" }]);
        }
        let words: Vec<_> = command.split(' ').collect();
        for analysis in
            [analyse(&command, &AROUND), analyse_words(&words, &AROUND), analyse_code("perl", &command, &AROUND)]
        {
            assert!(analysis.files.iter().all(|file| file.path.starts_with('/')), "{command:?}: {analysis:?}");
        }
    }
}
