"""The frozen `closeout-tray`."""

from tray_app.ui.main import main

raise SystemExit(main())
