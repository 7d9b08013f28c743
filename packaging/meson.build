# What is installed beside the binary.
datadir = get_option('datadir')

scdoc = find_program('scdoc', required: get_option('man'), native: true)
if scdoc.found()
  foreach page, section : {'agentbox.1': 'man1', 'agentbox-policy.5': 'man5'}
    custom_target(
      input: '..' / 'docs' / 'man' / page + '.scd',
      output: page,
      command: scdoc,
      feed: true,
      capture: true,
      install: true,
      install_dir: get_option('mandir') / section,
    )
  endforeach
endif

completions = {
  'bash': ['agentbox', datadir / 'bash-completion/completions'],
  'fish': ['agentbox.fish', datadir / 'fish/vendor_completions.d'],
  'zsh': ['_agentbox', datadir / 'zsh' / get_option('zsh_functions')],
}
foreach shell, place : completions
  custom_target(
    shell + '-completions',
    output: place[0],
    command: [agentbox, 'completions', shell],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach

install_subdir('../policies/host', install_dir: datadir / 'agentbox')
install_subdir('../docs/examples', install_dir: datadir / 'doc/agentbox')
