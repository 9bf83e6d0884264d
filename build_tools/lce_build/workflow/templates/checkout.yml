      - uses: actions/checkout@v7
<% if ssh_prefixes %>
        env: # A runner has no SSH key, so submodules are fetched over HTTPS.
          GIT_CONFIG_COUNT: << ssh_prefixes | length >>
<% for prefix, host in ssh_prefixes %>
          GIT_CONFIG_KEY_<< loop.index0 >>: url.https://<< host >>/.insteadOf
          GIT_CONFIG_VALUE_<< loop.index0 >>: "<< prefix >>"
<% endfor %>
<% endif %>
        with:
          persist-credentials: false
          fetch-depth: 0 # The version may come from a tag, and the notes list commits.
          submodules: recursive
      - id: prepare
        uses: ./.github/actions/prepare
