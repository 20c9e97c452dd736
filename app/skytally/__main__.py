from skytally.cli import main

raise SystemExit(main())
