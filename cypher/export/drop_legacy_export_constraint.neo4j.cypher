// 0.3.0 allowed one node for each name, whichever store exported it.
DROP CONSTRAINT exported_by_kgstore IF EXISTS
