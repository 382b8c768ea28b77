//! Typed indices into the model's tables.

/// Declares an index type, and lets it index a vector of `$item` where one is named.
#[macro_export]
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident $(=> $item:ty)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub usize);

        $(impl std::ops::Index<$name> for Vec<$item> {
            type Output = $item;
            fn index(&self, id: $name) -> &$item {
                &self[id.0]
            }
        }

        impl std::ops::IndexMut<$name> for Vec<$item> {
            fn index_mut(&mut self, id: $name) -> &mut $item {
                &mut self[id.0]
            }
        })?
    };
}

index_type!(ParamId => crate::Param);
index_type!(LoopId => crate::DomainLoop);
index_type!(ArrayId => crate::Array);
index_type!(StmtId => crate::Statement);
index_type!(OperationId => crate::Operation);
index_type!(
    /// An access of one statement.
    AccessId => crate::Access
);
index_type!(
    /// A node of one statement's body.
    NodeId
);
index_type!(
    /// An integer variable of the generated code.
    LocalId
);
index_type!(
    /// A value of the source IR. Only analysis and code generation can look behind it.
    IrValue
);
