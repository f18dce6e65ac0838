from .app import main

main(prog_name="acl")
