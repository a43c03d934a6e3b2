# Part of ../with-servers: installs the two servers, and sets where each program is.

install_programs() {
  # Each has a folder of its own. In a shared one, Ollama loads llama.cpp's libggml and crashes.
  install_package llama.cpp 9222 llamacpp_bin
  install_package ollama 0.24.0 ollama_bin

  local venv=${VENV:-.venv}
  python=$venv/bin/python
  [[ $venv = /* ]] || python=$root/$python
  "$python" -c 'import huggingface_hub' 2>/dev/null || make -C "$root" "$venv/.local"
}

install_package() {
  local name=$1 version=$2 variable=$3
  local prefix=$kept/$name-$version
  printf -v "$variable" %s "$prefix/bin"
  [ ! -f "$prefix/.installed" ] || return 0

  command -v micromamba >/dev/null ||
    fail "micromamba is needed to install $name from conda-forge; put it on the PATH"
  echo "Installing $name $version" >&2
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    "$name=$version=cpu*" >&2
  touch "$prefix/.installed"
}
