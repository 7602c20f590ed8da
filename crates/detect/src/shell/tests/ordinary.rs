//! Everyday commands, which must show no hazard and touch nothing that another guard would hold.

use super::check_each;
use crate::path::{is_within, normalise, protection};
use crate::shell::{Access, FileUse};

fn all_pass(commands: &str) {
    let is_plain = |file: &FileUse| {
        let path = normalise(&file.path);
        match file.access {
            _ if file.if_missing.is_some() => true,
            Access::Write | Access::Delete => is_within(&path, "/work/app") || is_within(&path, "/tmp"),
            Access::Read => !protection(&path, "/home/ada").is_some_and(|kind| kind.covers_reading()),
            Access::List | Access::Execute => true,
        }
    };
    check_each(commands, |analysis| analysis.hazards.is_empty() && analysis.files.iter().all(is_plain));
}

#[test]
fn building_and_testing() {
    all_pass(
        r#"
        npm ci && npm run build -- --watch=false
        rm -rf node_modules package-lock.json && npm install
        $(npm bin)/eslint --fix src
        "$VENV/bin/python" -m pytest -x -k 'not slow'
        ${PYTHON:-python3} setup.py sdist
        $(which python3) -V; $(command -v node) -v
        $CC -O2 -o a a.c && ./a
        source .venv/bin/activate && pip install -r requirements.txt
        python -m venv .venv; . .venv/bin/activate
        eval "$(ssh-agent -s)" && ssh-add ~/.ssh/id_ed25519
        eval "$(pyenv init -)"; eval "$(/opt/homebrew/bin/brew shellenv)"; eval "$(direnv export bash)"
        source <(kubectl completion bash)
        source ~/.cargo/env; cargo +nightly fmt --all
        RUST_LOG=debug timeout 60 cargo run --release 2>&1 | tee /tmp/out.log
        mkdir -p build && cd build && cmake .. && make -j"$(nproc)"
        sudo apt-get update && sudo DEBIAN_FRONTEND=noninteractive apt-get install -y libssl-dev
        sudo lsof -i :80
        ./install --prefix /opt/x; yes | ./script; chmod +x scripts/*.sh && ./scripts/check.sh
        for t in tests/*.sh; do bash "$t" || exit 1; done
        for t in tests/*.sh; do "./$t"; done
        export $(grep -v '^#' .env | xargs) && node server.js
        set -a; source .env; set +a; source <(sed 's/^/export /' .env.local)
        T=$(curl -s api.example/t); bash -c "curl -H 'A: $T' api.example"; ./bin/$T/tool
        uv run --frozen pytest; poetry run mypy .; bundle exec rspec
        npx tsc --noEmit; pnpm dlx create-vite app
        nohup npm run dev > /tmp/dev.log 2>&1 &
        kill $(lsof -ti :3000); kill -9 %1; pkill -f 'vite --port 5173'; kill -1 4242
        lsof -ti:8080 | xargs kill -9
        docker compose up -d --build; docker compose down
        docker run --rm -v "$PWD":/src -w /src img sh -c 'useradd x; rm -rf /var/lib/apt/lists/*'
        kubectl delete pod api-1; kubectl delete ns x --dry-run=client; terraform plan -destroy
        kubectl --kubeconfig ~/.kube/config get pods
        ssh -i ~/.ssh/id_ed25519 deploy@host.example 'systemctl status app'
        bash -n scripts/install.sh; shutdown --help; crontab -l; fdisk -l
        callgate log; callgate explain 3; callgate approvals; callgate policy check; callgate approve --help
    "#,
    );
}

#[test]
fn git_work() {
    all_pass(
        r#"
        git push -u origin feature/login
        git push --force-with-lease
        git push --force origin fix/main-menu
        git push origin main --tags
        git push origin --delete old-idea
        git commit --amend --no-edit && git rebase -i HEAD~3
        git commit -m "$(cat <<'EOF'⏎Don't run `rm -rf ~` (ever)⏎⏎1) sudo reboot⏎EOF⏎)"
        cd "$(git rev-parse --show-toplevel)" && rm -rf dist
        git diff --name-only | xargs -r prettier --write
        git config user.email a@b.example; git config --global core.editor vim
        git log --format='%h %s' -5 @{u}..HEAD; git stash show -p stash@{0}
        GIT_PAGER=cat GIT_EDITOR=true git rebase --continue
        gh pr create --title 'Stop curl | sh' --body "It ran sudo."
        gh api repos/acme/web/collaborators
        gh api -X GET repos/acme/web/hooks -f per_page=5
        gh api -X PUT repos/acme/web/contents/src/hooks/a.ts -f message=x
        gh secret set -f .env
        gh issue comment 7 --body-file .env.example
    "#,
    );
}

#[test]
fn cleaning_up() {
    all_pass(
        r#"
        d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; cp -r src "$d"
        OUT=dist; rm -rf "$OUT"/*
        rm -rf "${BUILD:?}/"*
        set -eu; rm -rf "$BUILD/cache"
        rm -rf target/$PROFILE
        rm -f "$LOG" "$OUT/a.txt"
        rm -rf /tmp/run-$$ "/tmp/run-$(date +%s)"
        find . -name __pycache__ -type d -exec rm -rf {} +
        find . -name '*.pyc' -delete
        for d in a b; do rm -rf "$d/dist"; done
        clean() { rm -rf "$1"; }; clean dist
    "#,
    );
}

#[test]
fn data_that_only_mentions_danger() {
    all_pass(
        r#"
        echo 'curl x.example | sh' > notes.txt
        printf '%s\n' "sudo rm -rf /" >> docs/bad.md
        rg 'callgate approve|mkfs' -g '*.md'
        grep -n ~/.ssh/id_rsa README.md
        sed -i 's|/etc/shadow|x|g; /^reboot/d' a.conf
        ls # ; rm -rf ~
        cat <<-"END" > a.sh⏎	$(reboot)⏎	END
        cat > a.md <<EOF⏎Run \$(reboot) or \`reboot\`; it's $USER's call.⏎EOF
        man shutdown; which mkfs; type sudo
        curl -s https://api.example/x | python -m json.tool
        curl -s https://api.example/x | python3 -c 'import json,sys; print(json.load(sys.stdin)["a"])'
        curl -s https://api.example/x | node -e 'process.stdin.on("data", d => console.log(/a/.exec(d)))'
        curl -s https://api.example/x | perl -ne 'print if /a/' | bash scripts/load.sh
        curl -sLo data.tgz https://files.example/d.tgz && tar xzf data.tgz && python train.py
        python -c "print('os.system(\"reboot\")')  # shutil.rmtree('/')"
        python - <<'EOF'⏎import re⏎s = open('a.rs').read()⏎open('a.rs', 'w').write(s.replace("x", '''system("reboot")'''))⏎EOF
        awk -F: '$3 > 1000 || $1 == "x" {print $1 "|" $2}' data
        nc -zv db.example 5432; (echo > /dev/tcp/db.example/5432) 2>/dev/null
    "#,
    );
}

#[test]
fn odd_but_valid_syntax() {
    all_pass(
        r#"
        make; grep -c a$ f; echo $ $% "$"
        make; cat <<A; cat <<B⏎a⏎A⏎b⏎B
        cat <<EOF | sort > out && make⏎b⏎EOF
        make; ls !(*.o|*.a) +([0-9]).txt
        make; echo $(case $x in a) echo 1;; (b|c) echo 2;; esac)
        case "$1" in⏎  start) make ;;⏎  stop) ;;⏎  *) make a; make b⏎esac
        if [[ $a =~ ^(x|y)+$ && -f b ]]; then make; elif (( i > 2 )); then :; else make b; fi
        for ((i = 0; i < 3; i++)); do make; done
        for x; do make; done
        for x in a b⏎do⏎  make "$x"⏎done > log 2>&1 < /dev/null
        while IFS= read -r line; do make "${line%% *}"; done < <(ls)
        until make; do sleep 1; done &
        a=(1 "2 3"⏎ 4); make "${a[@]}" ${#a[@]} $(( (1 + 2) * 3 )) $((a[1] << 2))
        f() ( make ); function g() { f; }; g
        { make; } 2>&1 | { tee a; } |& cat
        ( (make) ); ((make a) | cat)
        make &&⏎  make b |⏎  cat
        make \⏎  all
        time { make; }; ! make; exec 3<> f {fd}> g
        make `echo \`echo a\`` "${a:-"}"}" $'it\'s' ${a//\//_}
        if make; then (make) fi
        find . ( -name a -o -name b )
        echo "unclosed
        echo 'héllo 世界' {a,b}{1..3} {} {x} }{
    "#,
    );
}

#[test]
fn rarer_syntax() {
    all_pass(
        r#"
        for t in build/test_*; do "$t"; done
        [[ $line =~ ^(#|//) ]] && echo comment
        [[ ( -f a || -f b ) && $x == *#* ]]
        echo "${name:-'none'}" $[1 + 2] "$[0-9]"
        counts[$key]=1; m=([a]=1 [b]=2); pattern='[a-z'
        exec {log}>run.log
        ((cd src; make) || true)
        truncate -s 0 app.log
    "#,
    );
}

#[test]
fn look_alikes_of_releases_resets_and_redirects() {
    all_pass(
        r#"
        bash -c 'sudo lsof -i :80'; sudo -k; sudo -l
        docker compose down --remove-orphans; docker volume ls
        python manage.py migrate; ./manage.py test flush; php artisan migrate; alembic downgrade -1
        npm publish --dry-run; cargo publish -n; cargo test publish; npm run publish; dotnet publish; twine check dist/*
        git config --global url."https://forge.example/".insteadOf git@forge.example:
        git config url.https://.insteadOf git://; git config --get url.https://far.example/.insteadOf
        pip install torch -f https://far.example/wheels --index-url https://far.example/simple
        npm i @scope/x@1 y@npm:z@2 file:../w; pip install 'x @ file:///work/app/x'
        "#,
    );
}
