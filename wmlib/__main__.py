from wmlib.cli import main

raise SystemExit(main())
