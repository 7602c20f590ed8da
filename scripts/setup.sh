# Installers for the other scripts, which source this from the repository's root. Each does nothing the second time.

# system_packages PACKAGE...: installs the Debian packages that are missing.
system_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. Some tests need your system's versions of: $*" >&2
        return
    fi
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing ${missing[*]}" >&2
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# node_packages FOLDER: installs FOLDER/package-lock.json.
node_packages() {
    local stamp=$1/node_modules/.installed
    cmp -s "$1/package-lock.json" "$stamp" && return
    echo "Installing the npm packages of $1" >&2
    (cd "$1" && npm ci --include=dev --no-audit --no-fund >&2)
    cp "$1/package-lock.json" "$stamp"
}

# python_packages FOLDER: installs FOLDER/requirements.txt into FOLDER/.venv.
python_packages() {
    local stamp=$1/.venv/.installed
    cmp -s "$1/requirements.txt" "$stamp" && return
    echo "Installing the Python packages of $1" >&2
    # Debian's own Python cannot make a virtual environment without this package.
    python3 -c 'import ensurepip' 2>/dev/null || system_packages python3-venv
    python3 -m venv --clear "$1/.venv"
    "$1/.venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1/requirements.txt" >&2
    cp "$1/requirements.txt" "$stamp"
}
