from sadlab.cli import main

raise SystemExit(main())
